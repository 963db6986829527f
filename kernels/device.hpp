// The interface that a back end implements: a Device, its Streams, and their compiled Programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/client_axis.hpp"
#include "kernels/ops.hpp"

namespace fedbench {

enum class Precision : std::uint8_t {
  fp32,
  tf32,  ///< Convolutions round their operands to 10 bits of mantissa.
  bf16,  ///< bfloat16 activations and convolution operands; float32 master weights.
};
std::string_view name_of(Precision precision);
/// Throws InputError for an unknown name.
Precision parse_precision(std::string_view name);

inline Element activation_element(Precision precision) {
  return precision == Precision::bf16 ? Element::bfloat16 : Element::float32;
}

/// Maps an op's name to the kernel variant that runs it. An op that is left out uses the default.
using KernelChoice = std::map<std::string, std::string>;
/// Maps an op's name to the names of its kernel variants, not counting the default.
using VariantNames = std::map<std::string, std::vector<std::string>>;

struct StreamOptions {
  Precision precision = Precision::fp32;
  bool deterministic = true;  ///< If false, cuDNN times its engines and takes the fastest.
  bool cuda_graphs = true;    ///< Replay a program as one CUDA graph.
  int threads = 1;            ///< CPU threads in a convolution. Gradient bits depend on it.
  KernelChoice kernels;
  /// Whether a training step saves memory by recomputing cheap activations, and by not keeping
  /// weight gradients that nobody asks for. The results are bitwise the same either way.
  bool recompute = true;
  /// A network that fits in this many bytes without recomputation does not recompute.
  std::size_t ample_bytes = 0;
  /// A GPU checks each convolution at its real shape before its first use, and throws CheckFailed.
  bool check_convolutions = false;
};

/// Uninitialised device memory on a 256-byte boundary, freed with its last copy.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<void> memory, std::size_t bytes)
      : memory_(std::move(memory)), bytes_(bytes) {}

  template <class T = std::byte>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(memory_.get());
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t bytes_ = 0;
};

struct Step {
  Op op;
  /// This step may run concurrently with the next `overlap` steps. Unless they overlap too, those
  /// neither read what it writes nor write what it touches. Steps that overlap keep their order.
  int overlap = 0;
  /// Names the step in a profile, if it is set. The text must outlive the step.
  const char* layer = nullptr;
  /// Set if only the next step reads this one's result, and that step writes nothing else that this
  /// one reads. A back end may then fuse the two, and never store the result.
  bool fuses_with_next = false;
};

/// A fixed list of steps, ready to be queued many times. It must not outlive its stream.
class Program {
 public:
  virtual ~Program() = default;
  virtual void launch() = 0;
};

/// Queues one step for every client of a cohort, and must not outlive its stream. `rows` has each
/// client's images in that step, which are min(batch, end - cursor) of its feed.
using CohortProgram = std::function<void(std::span<const int> rows)>;

class Device;

/// One job's queue of work, used by one thread at a time. Work runs in order, perhaps after the
/// call has returned. It must not outlive its device.
class Stream {
 public:
  Stream(Device& device, StreamOptions options) : device_(device), options_(options) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual void run(const Op& op) = 0;
  /// Compiles steps for repeated launch. By default, the program runs them one by one.
  virtual std::unique_ptr<Program> compile(std::vector<Step> steps);
  /// The same for a cohort. By default, the clients take the steps one after another.
  virtual CohortProgram compile_cohort(std::vector<Step> steps, const ClientAxis& axis);

  /// Queues a copy of host memory to the device. `host` may be reused as soon as this returns.
  virtual void upload(void* target, const void* host, std::size_t bytes) = 0;
  /// Waits for the queue: `host` is filled when this returns.
  virtual void download(void* host, const void* source, std::size_t bytes) = 0;
  virtual void copy(void* target, const void* source, std::size_t bytes) = 0;
  virtual void fill(void* target, std::uint8_t byte, std::size_t bytes) = 0;
  virtual void synchronise() = 0;

  /// Calls queue(0) to queue(count - 1), waits, and returns the seconds that the work of each call
  /// took: between events on a GPU, and by default on the wall clock. A GPU that runs out of queued
  /// work counts the time that it waits for more.
  virtual std::vector<double> time_each(std::size_t count,
                                        const std::function<void(std::size_t)>& queue);

  /// The back end's own handle, for a library that queues work here too: a cudaStream_t, or null.
  [[nodiscard]] virtual void* handle() const { return nullptr; }

  /// kScratchBytes of device memory for a call's small operands, which spares it an allocation.
  [[nodiscard]] std::byte* scratch();
  static constexpr std::size_t kScratchBytes = 256;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const StreamOptions& options() const { return options_; }

 private:
  Device& device_;
  StreamOptions options_;
  Buffer scratch_;
};

enum class DeviceKind : std::uint8_t { reference, cpu, cuda };
std::string_view name_of(DeviceKind kind);

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string model;             ///< The GPU's name, or the CPU instruction set in use.
  std::string uuid;              ///< Identifies a GPU: ranks with the same UUID share it.
  std::size_t memory_bytes = 0;  ///< A GPU's total memory.
  std::vector<Precision> precisions;
  std::map<std::string, std::string> libraries;  ///< Name to version.
  std::size_t cache_bytes = 0;                   ///< The last-level cache; 0 if unknown.
  VariantNames variants;
  std::string card;  ///< A GPU's host and PCI address, which the MIG slices of a card share.
  int ordinal = 0;   ///< A GPU's number in this process.
};

/// The memory that each of `jobs` networks may use before it recomputes: 0 on a CPU, which fuses
/// recomputation. Half of a GPU's memory is left for images, workspaces and libraries.
std::size_t ample_bytes(const DeviceInfo& device, int jobs);

/// A back end on one piece of hardware. Any thread may call it.
class Device {
 public:
  virtual ~Device() = default;
  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  virtual Buffer allocate(std::size_t bytes) = 0;
  /// Host memory that transfers reach fastest: pinned, where the device is a GPU.
  virtual Buffer allocate_host(std::size_t bytes) { return allocate(bytes); }
  /// The buffer that an address lies in, for a holder that may outlive its owner. It is empty
  /// unless the device keeps track, as a run's does.
  virtual Buffer buffer_at(const void* /*address*/) { return {}; }
  /// Waits for another library's stream, given as a cudaStream_t.
  virtual void wait_for(void* /*stream*/) {}
  /// Throws InputError for a precision or a variant that this device lacks.
  std::unique_ptr<Stream> open_stream(const StreamOptions& options = {});

  /// NVTX ranges label the calling thread's work for Nsight Systems. They nest, and copy `name`.
  virtual void push_range(const char* /*name*/) {}
  virtual void pop_range() {}
  /// Bracket the work that Nsight's tools are to capture.
  virtual void start_profiler() {}
  virtual void stop_profiler() {}

 private:
  virtual std::unique_ptr<Stream> make_stream(const StreamOptions& options) = 0;
};

/// A profiler range that lasts as long as this object. A null name makes none.
class NamedRange {
 public:
  NamedRange(Device& device, const char* name) : device_(name == nullptr ? nullptr : &device) {
    if (device_ != nullptr) device_->push_range(name);
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() {
    if (device_ != nullptr) device_->pop_range();
  }

 private:
  Device* device_;
};

/// A new buffer that holds `values`.
template <class T>
Buffer to_device(Stream& stream, std::span<const T> values) {
  Buffer buffer = stream.device().allocate(values.size_bytes());
  stream.upload(buffer.as(), std::as_bytes(values).data(), values.size_bytes());
  return buffer;
}

template <class T>
std::vector<T> to_host(Stream& stream, const T* source, std::size_t count) {
  std::vector<T> values(count);
  stream.download(values.data(), source, count * sizeof(T));
  return values;
}

}  // namespace fedbench
