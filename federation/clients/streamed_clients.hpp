// Clients that exist only while they train, and what makes their examples.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "federation/clients/client_source.hpp"
#include "kernels/device.hpp"

namespace fedbench {

/// Some clients of one federation, listed in host memory and in the device's.
struct TicketList {
  std::span<const ClientTicket> host;
  const ClientTicket* device;
};

/// One federation's generator on one device. Any thread may queue its work on a stream of its own.
class ExampleMaker {
 public:
  virtual ~ExampleMaker() = default;

  /// `counts` is device memory, and gets each client's number of examples.
  virtual void count(TicketList clients, std::int32_t* counts, Stream& stream) const = 0;
  /// Fills a slot for each client, as op::MakeExamples does.
  virtual void make(TicketList clients, const ExampleSlots& slots, Stream& stream) const = 0;
};

class StreamedClients : public ClientSource {
 public:
  /// A client's number of examples, for resource estimates and for the size of a cohort.
  struct Size {
    double mean = 0;
    double variance = 0;
    double most = 0;
  };

  [[nodiscard]] bool is_enrolled(std::int64_t /*client*/) const final { return true; }
  /// The mean, since only the device knows a client's own.
  [[nodiscard]] std::int64_t size_of(std::int64_t /*client*/) const final {
    return std::llround(expected_size().mean);
  }
  [[nodiscard]] virtual Size expected_size() const = 0;
  /// The host memory that one call of its maker takes.
  [[nodiscard]] virtual double staging_bytes() const { return 0; }
  /// The maker must not outlive this object, and is ready once the stream is idle.
  [[nodiscard]] virtual std::unique_ptr<ExampleMaker> open(Stream& stream) const = 0;
};

/// Clients whose examples the host makes. It needs no op, but a GPU is sent every example in every
/// round.
class GeneratedClients : public StreamedClients {
 public:
  [[nodiscard]] virtual std::int32_t examples(std::int64_t client) const = 0;
  /// Appends the client's `examples`, each as 2 * (its row of the features) + its label.
  virtual void append_examples(std::int64_t client, std::vector<std::int32_t>& list) const = 0;

  [[nodiscard]] double staging_bytes() const final;
  [[nodiscard]] std::unique_ptr<ExampleMaker> open(Stream& stream) const final;
};

}  // namespace fedbench
