// How the stand-in says no. Each entry point turns a refusal into its library's status code.
#pragma once

#include <cuda_runtime.h>

#include <mutex>
#include <string_view>

namespace cuda_host {

struct Refusal {
  const char* reason;
};

template <class Status>
struct RefusalWith : Refusal {
  Status status;
};

template <class Status>
void require(bool holds, Status status, const char* reason) {
  if (!holds) throw RefusalWith<Status>{{reason}, status};
}

/// For what goes wrong while work runs, where no caller could be relied on to look.
[[noreturn]] void fault(std::string_view reason);

inline thread_local const char* last_reason = "no error";
inline thread_local cudaError_t last_error = cudaSuccess;
/// Every entry point holds it, so the stand-in does one thing at a time.
inline std::mutex the_lock;

/// `otherwise` stands for a refusal by another library.
template <class Status, class Body>
Status answer(Status otherwise, Body body) {
  const std::lock_guard lock(the_lock);
  try {
    body();
    return Status{};
  } catch (const RefusalWith<Status>& refusal) {
    last_reason = refusal.reason;
    return refusal.status;
  } catch (const Refusal& refusal) {
    last_reason = refusal.reason;
    return otherwise;
  }
}

template <class Body>
cudaError_t runtime_call(Body body) {
  const cudaError_t status = answer(cudaErrorInvalidValue, body);
  if (status != cudaSuccess) last_error = status;
  return status;
}

}  // namespace cuda_host
