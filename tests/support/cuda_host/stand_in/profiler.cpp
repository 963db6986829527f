// NVTX ranges and the profiler's switch. Both must balance. If CUDA_HOST_PROFILE names a file, each
// call appends a line to it: "push NAME", "pop", "start" or "stop", and between the last two a line
// "work" for each thing that is queued.
#include "tests/support/cuda_host/stand_in/profiler.hpp"

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/support/cuda_host/stand_in/refusal.hpp"

using namespace cuda_host;

namespace {

struct Balance {
  const char* complaint;
  int open = 0;

  ~Balance() {
    if (open != 0) fault(complaint);
  }
};

thread_local Balance ranges{"a thread ended inside an NVTX range"};
Balance profiler{"the profiler was never stopped"};

void note(std::string_view line) {
  if (const char* path = std::getenv("CUDA_HOST_PROFILE")) {
    std::ofstream(path, std::ios::app) << line << '\n';
  }
}

cudaError_t switch_profiler(bool on) {
  return runtime_call([&] {
    require((profiler.open == 0) == on, cudaErrorIllegalState, "the profiler is switched twice");
    profiler.open = on ? 1 : 0;
    note(on ? "start" : "stop");
  });
}

}  // namespace

void cuda_host::note_work() {
  if (profiler.open != 0) note("work");
}

int nvtxRangePushA(const char* name) {
  if (name == nullptr) fault("an NVTX range without a name");
  const std::lock_guard lock(the_lock);
  note(std::string("push ") + name);
  return ranges.open++;
}

int nvtxRangePop() {
  if (ranges.open == 0) fault("an NVTX range was ended that this thread had not begun");
  const std::lock_guard lock(the_lock);
  note("pop");
  return --ranges.open;
}

cudaError_t cudaProfilerStart() { return switch_profiler(true); }

cudaError_t cudaProfilerStop() { return switch_profiler(false); }
