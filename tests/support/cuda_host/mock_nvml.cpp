// The part of NVML that GpuMonitor calls, as a libnvidia-ml.so.1 for LD_LIBRARY_PATH.
//
// Each GPU is idle in its first sample. From then on GPU 0 is at its power cap, and GPU 1 is hot
// and slow. MOCK_NVML_FAULT is no_driver, no_such_gpu, old_driver or unsupported.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

enum Status : std::uint8_t {
  kSuccess = 0,
  kUninitialised = 1,
  kNotSupported = 3,
  kNotFound = 6,
  kDriverNotLoaded = 9
};

struct Gpu {
  unsigned bus = 0;
  int samples = 0;
  std::uint64_t millijoules = std::uint64_t{1} << 40;
};
Gpu the_gpu;
bool started = false;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("MOCK_NVML_FAULT");
  return fault != nullptr && fault == name;
}

template <class T>
int answer(T* result, T value) {
  if (!started) return kUninitialised;
  if (has_fault("unsupported")) return kNotSupported;
  *result = value;
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() {
  started = !has_fault("no_driver");
  return started ? kSuccess : kDriverNotLoaded;
}

int nvmlShutdown() {
  started = false;
  return kSuccess;
}

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  std::snprintf(version, length, "580.mock");
  return kSuccess;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Gpu** gpu) {
  the_gpu.bus = std::string_view(address) == "0000:01:00.0" ? 1 : 0;
  const bool exists = the_gpu.bus == 1 || std::string_view(address) == "0000:00:00.0";
  if (!exists || has_fault("no_such_gpu")) return kNotFound;
  *gpu = &the_gpu;
  return kSuccess;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu* gpu, std::uint64_t* reasons) {
  if (++gpu->samples == 1) return answer<std::uint64_t>(reasons, 0x1);
  // 0x2 is a clock that an administrator has set.
  return answer<std::uint64_t>(reasons, gpu->bus == 0 ? 0x2 | 0x4 : 0x8 | 0x40);
}

int nvmlDeviceGetCurrentClocksEventReasons(Gpu* gpu, std::uint64_t* reasons) {
  if (has_fault("old_driver")) return kNotSupported;
  return nvmlDeviceGetCurrentClocksThrottleReasons(gpu, reasons);
}

int nvmlDeviceGetClockInfo(Gpu* gpu, int clock, unsigned* megahertz) {
  if (clock == 2) return answer(megahertz, 2619U);
  if (clock != 1) return kNotSupported;
  return answer(megahertz, gpu->samples == 1 ? 210U : gpu->bus == 0 ? 1755U : 990U);
}

int nvmlDeviceGetMaxClockInfo(Gpu* /*gpu*/, int clock, unsigned* megahertz) {
  return clock == 1 ? answer(megahertz, 1980U) : kNotSupported;
}

int nvmlDeviceGetEnforcedPowerLimit(Gpu* /*gpu*/, unsigned* milliwatts) {
  return answer(milliwatts, 700'000U);
}

int nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, std::uint64_t* millijoules) {
  return answer(millijoules, gpu->millijoules += 1500);
}
}
// NOLINTEND(readability-identifier-naming)
