#include "kernels/cuda/cudnn_descriptor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace fedbench::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> natives_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> natives(descriptors.size());
  std::ranges::transform(descriptors, natives.begin(), &Descriptor::native);
  return natives;
}

}  // namespace

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  throw std::runtime_error(
      fmt::format("{} failed: {} {}", call, cudnnGetErrorString(status), detail.data()));
}

Descriptor::State::~State() {
  if (native != nullptr) cudnnBackendDestroyDescriptor(native);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  check(cudnnBackendCreateDescriptor(type, &state_->native), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::size_t count, const void* values) {
  check(cudnnBackendSetAttribute(native(), name, type, static_cast<std::int64_t>(count), values),
        "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name,
                            const std::vector<Descriptor>& values) {
  for (const Descriptor& part : values) state_->parts.push_back(part.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, values.size(),
             static_cast<const void*>(natives_of(values).data()));
}

Descriptor& Descriptor::finalised() {
  check(cudnnBackendFinalize(native()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_to_finalise() {
  return cudnnBackendFinalize(native()) == CUDNN_STATUS_SUCCESS;
}

std::size_t Descriptor::get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::size_t most, void* values) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(native(), name, type, static_cast<std::int64_t>(most), &count,
                                 values),
        "cudnnBackendGetAttribute");
  return std::min<std::size_t>(count, most);
}

/// cuDNN fills in descriptors that the caller has made.
std::vector<Descriptor> Descriptor::get(cudnnBackendAttributeName_t name,
                                        cudnnBackendDescriptorType_t type, std::size_t most) const {
  std::vector<Descriptor> values;
  while (values.size() < most) values.emplace_back(type).state_->parts.push_back(state_);
  const std::size_t count =
      get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(natives_of(values).data()));
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(count), values.end());
  return values;
}

}  // namespace fedbench::cuda
