// A GPU's clocks, throttling and energy, from the driver's NVML. It is loaded at run time, so the
// build needs no header of it, and a node needs no NVML.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "kernels/device.hpp"

namespace fedbench {

/// A value that the GPU does not report is left empty.
struct GpuReadings {
  std::string obstacle;  ///< Why there are no readings, or "".
  std::string driver;    ///< Such as "580.65.06".
  double seconds = 0;
  std::optional<double> joules;
  std::optional<double> power_limit_watts;
  std::optional<double> max_sm_clock_mhz;

  /// The samples in which the GPU was not idle. The values below are of those alone.
  int busy_samples = 0;
  std::optional<double> least_sm_clock_mhz;
  std::optional<double> mean_sm_clock_mhz;
  std::optional<double> mean_memory_clock_mhz;
  /// For each cause that lowered the clocks, the share of the samples that it was seen in.
  std::optional<std::map<std::string, double>> throttling;
};

/// Samples the device's whole card on a thread of its own, ten times a second. On a CPU it does
/// nothing.
class GpuMonitor {
 public:
  explicit GpuMonitor(const DeviceInfo& device);
  ~GpuMonitor();

  /// The readings from the construction until now.
  [[nodiscard]] GpuReadings readings() const;

 private:
  class Sampler;
  std::string obstacle_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace fedbench
