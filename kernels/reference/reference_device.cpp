#include "kernels/reference/reference_device.hpp"

#include <variant>

#include "kernels/host_device.hpp"
#include "kernels/reference/evaluate.hpp"

namespace fedbench {
namespace {

class ReferenceStream final : public HostStream {
 public:
  using HostStream::HostStream;

  void run(const Op& op) override {
    std::visit([](const auto& alternative) { reference::evaluate(alternative); }, op);
  }
};

/// Under tf32 this device does not round its operands; a check's tolerance allows for that.
class ReferenceDevice final : public HostDevice {
 public:
  ReferenceDevice()
      : HostDevice({.kind = DeviceKind::reference,
                    .model = "double-precision loops",
                    .precisions = {Precision::fp32, Precision::tf32, Precision::bf16}}) {}

 private:
  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override {
    return std::make_unique<ReferenceStream>(*this, options);
  }
};

}  // namespace

std::unique_ptr<Device> open_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace fedbench
