#include "kernels/devices/gpu_monitor.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace fedbench {
namespace nvml {

// The values of nvmlClockType_t, and the bits of nvmlClocksEventReasons.
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr std::uint64_t kIdle = 0x1;
/// The names are nvidia-smi's. Clocks that an administrator has set are no throttling.
constexpr std::array<std::pair<std::uint64_t, const char*>, 5> kThrottleCauses{
    {{0x4, "sw_power_cap"},
     {0x8, "hw_slowdown"},
     {0x20, "sw_thermal_slowdown"},
     {0x40, "hw_thermal_slowdown"},
     {0x80, "hw_power_brake_slowdown"}}};

/// NVML, for one card. Functions are found by name, since an older driver may lack one.
class Card {
 public:
  /// The library is never unloaded, since CUDA and NCCL use it too.
  explicit Card(const std::string& pci_address)
      : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
    if (const int status = call("nvmlInit_v2"); status != 0) {
      throw std::runtime_error(fmt::format("NVML did not start: its error {}", status));
    }
    // NVML ignores CUDA_VISIBLE_DEVICES, so CUDA's number for a GPU may be another GPU's there.
    if (call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &card_) != 0) {
      call("nvmlShutdown");
      throw std::runtime_error("NVML finds no GPU at " + pci_address);
    }
  }
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card() { call("nvmlShutdown"); }

  /// The result of function(card, arguments..., &result), unless that fails.
  template <class T, class... Arguments>
  std::optional<T> ask(const char* function, Arguments... arguments) const {
    T result{};
    if (call(function, card_, arguments..., &result) != 0) return {};
    return result;
  }

  [[nodiscard]] std::string driver() const {
    constexpr unsigned kLength = 80;  // NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
    std::array<char, kLength> text{};
    return call("nvmlSystemGetDriverVersion", text.data(), kLength) == 0 ? text.data() : "";
  }

 private:
  /// Returns an nvmlReturn_t, which is 0 for success.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    constexpr int kFunctionNotFound = 13;
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function == nullptr ? kFunctionNotFound : function(arguments...);
  }

  void* library_;
  void* card_ = nullptr;
};

class Tally {
 public:
  void add(std::optional<unsigned> value) {
    if (!value) return;
    least_ = std::min<double>(least_.value_or(*value), *value);
    sum_ += *value;
    ++count_;
  }
  [[nodiscard]] std::optional<double> least() const { return least_; }
  [[nodiscard]] std::optional<double> mean() const {
    return count_ == 0 ? std::nullopt : std::optional(sum_ / count_);
  }

 private:
  std::optional<double> least_;
  double sum_ = 0;
  int count_ = 0;
};

}  // namespace nvml

class GpuMonitor::Sampler {
 public:
  explicit Sampler(const std::string& pci_address) : nvml_(pci_address) {
    sample();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      std::condition_variable_any never_notified;
      std::unique_lock lock(mutex_);
      const auto stopped = [&stop] { return stop.stop_requested(); };
      while (!never_notified.wait_for(lock, stop, std::chrono::milliseconds(100), stopped))
        sample();
    });
  }

  GpuReadings readings() {
    const std::lock_guard lock(mutex_);
    sample();
    GpuReadings readings{
        .driver = nvml_.driver(),
        .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(),
        .max_sm_clock_mhz = nvml_.ask<unsigned>("nvmlDeviceGetMaxClockInfo", nvml::kSmClock),
        .busy_samples = busy_samples_,
        .least_sm_clock_mhz = sm_clock_.least(),
        .mean_sm_clock_mhz = sm_clock_.mean(),
        .mean_memory_clock_mhz = memory_clock_.mean(),
        .throttling = throttled_samples_};
    if (const auto last = millijoules(); last && first_millijoules_) {
      readings.joules = static_cast<double>(*last - *first_millijoules_) / 1000;
    }
    if (const auto milliwatts = nvml_.ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit")) {
      readings.power_limit_watts = *milliwatts / 1000.0;
    }
    if (readings.throttling) {
      for (auto& [cause, share] : *readings.throttling) share /= busy_samples_;
    }
    return readings;
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> millijoules() const {
    return nvml_.ask<std::uint64_t>("nvmlDeviceGetTotalEnergyConsumption");
  }

  void sample() {
    auto causes = nvml_.ask<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
    // Older drivers have only this name, which CUDA 13 deprecates.
    if (!causes) causes = nvml_.ask<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");
    if ((causes.value_or(0) & nvml::kIdle) != 0) return;
    ++busy_samples_;
    sm_clock_.add(nvml_.ask<unsigned>("nvmlDeviceGetClockInfo", nvml::kSmClock));
    memory_clock_.add(nvml_.ask<unsigned>("nvmlDeviceGetClockInfo", nvml::kMemoryClock));
    if (!causes) return;
    auto& counts = throttled_samples_ ? *throttled_samples_ : throttled_samples_.emplace();
    for (const auto& [bit, name] : nvml::kThrottleCauses) {
      if ((*causes & bit) != 0) ++counts[name];
    }
  }

  nvml::Card nvml_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<std::uint64_t> first_millijoules_ = millijoules();
  std::mutex mutex_;
  int busy_samples_ = 0;
  nvml::Tally sm_clock_;
  nvml::Tally memory_clock_;
  std::optional<std::map<std::string, double>> throttled_samples_;
  std::jthread thread_;  ///< Last, so that it is joined before what it uses is destroyed.
};

GpuMonitor::GpuMonitor(const DeviceInfo& device) {
  if (device.kind != DeviceKind::cuda) return;
  try {
    // DeviceInfo::card is "HOST DOMAIN:BUS:DEVICE", and a GPU is its device's function 0.
    sampler_ = std::make_unique<Sampler>(device.card.substr(device.card.rfind(' ') + 1) + ".0");
  } catch (const std::runtime_error& error) {
    obstacle_ = error.what();
  }
}

GpuMonitor::~GpuMonitor() = default;

GpuReadings GpuMonitor::readings() const {
  return sampler_ ? sampler_->readings() : GpuReadings{.obstacle = obstacle_};
}

}  // namespace fedbench
