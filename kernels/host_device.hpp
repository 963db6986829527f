// What the two back ends that work in host memory share.
#pragma once

#include <cstring>
#include <new>
#include <utility>

#include "kernels/device.hpp"

namespace fedbench {

/// A synchronous stream: each call finishes its work before it returns.
class HostStream : public Stream {
 public:
  using Stream::Stream;

  void upload(void* target, const void* host, std::size_t bytes) final {
    copy(target, host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) final {
    copy(host, source, bytes);
  }
  void copy(void* target, const void* source, std::size_t bytes) final {
    if (bytes > 0) std::memcpy(target, source, bytes);
  }
  void fill(void* target, std::uint8_t byte, std::size_t bytes) final {
    if (bytes > 0) std::memset(target, byte, bytes);
  }
  void synchronise() final {}
};

class HostDevice : public Device {
 public:
  explicit HostDevice(DeviceInfo info) : info_(std::move(info)) {}

  [[nodiscard]] const DeviceInfo& info() const final { return info_; }
  Buffer allocate(std::size_t bytes) override {
    static constexpr std::align_val_t kAlignment{256};
    const auto release = [](void* memory) { ::operator delete(memory, kAlignment); };
    return {{::operator new(bytes, kAlignment), release}, bytes};
  }

 private:
  DeviceInfo info_;
};

}  // namespace fedbench
