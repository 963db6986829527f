// Every benchmark's name, and how to make its workload.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "mpi/collectives.hpp"
#include "suites/micro/collective.hpp"
#include "suites/micro/options.hpp"
#include "suites/micro/selection.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

/// The suffix that Google Benchmark gives the name of a benchmark timed by the wall clock.
inline constexpr const char* kNameEnding = "/real_time";

enum class Family : std::uint8_t { step, op, layer, client_step, copy, collective };

struct Entry {
  std::string name;
  Family family;
  Device* device;
  StreamOptions options;
  std::function<Workload(Stream&)> make;
  std::string op;        ///< The op's name, if the entry times a single op.
  std::string identity;  ///< Entries with equal identities do the same work.
  /// Optional: returns why the entry cannot run, or "". All ranks must call it together.
  std::function<std::string()> obstacle;
  std::optional<CollectiveRow> row;  ///< Set for the benchmarks under collective/.
};

/// A workload that has been checked and warmed, on a stream of its own.
struct Ready {
  std::unique_ptr<Stream> stream;
  Workload workload;
};

/// Builds the entries, which must not outlive it. The world and the devices must outlive it.
class BenchmarkList {
 public:
  BenchmarkList(const World& world, const Selection& selection, bool with_layers);

  /// `options` has the precision and the kernels.
  void add(Device& device, const StreamOptions& options);
  std::vector<Entry> take_entries() { return std::move(entries_); }

 private:
  struct Transport {
    ChosenCollectives chosen;
    std::string obstacle;
  };

  void add_collectives(Device& device, const std::string& transport_name);
  /// Adds a benchmark that the ranks run together, in `bytes` of memory each.
  Entry& add_joint(const std::string& stem, Device& device, const std::string& transport_name,
                   std::size_t bytes, const std::function<Workload(Collectives&, Stream&)>& make);
  Transport& transport(Device& device, const std::string& name);

  const World& world_;
  Selection selection_;
  std::vector<PlacedCase> cases_;
  std::map<std::pair<Device*, std::string>, Transport> transports_;
  std::vector<Entry> entries_;
};

/// Checks and warms a workload on all ranks together. All throw CheckFailed if one check fails.
class Preparer {
 public:
  explicit Preparer(const World& world) : world_(world) {}
  std::unique_ptr<Ready> prepare(const Entry& entry, const StreamOptions& options);

 private:
  const World& world_;
  std::set<std::tuple<Device*, Precision, bool, KernelChoice>> checked_;
};

/// Runs the workload `calls` times on every rank, and returns the slowest rank's seconds.
double time_on_all(const World& world, const Workload& workload, std::int64_t calls);

}  // namespace fedbench::micro
