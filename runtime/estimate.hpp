// What a study tells of a run before it starts. docs/planning.md defines each figure.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.hpp"
#include "runtime/schedule.hpp"

namespace fedbench {

/// The ranks that a forecast is for, which in a dry run need not be those that were started.
struct Layout {
  int ranks = 1;
  int threads = 1;  ///< Of each rank.
  DeviceInfo device;
  int ranks_on_device = 1;

  [[nodiscard]] bool on_gpu() const { return device.kind == DeviceKind::cuda; }
  /// A GPU's workers share it, so they count as one.
  [[nodiscard]] int lanes(int workers) const { return on_gpu() ? 1 : workers; }
  [[nodiscard]] std::vector<double> on_each_rank(double bytes) const {
    return std::vector(ranks, bytes);
  }
};

enum class Store : std::uint8_t {
  host,
  device,  ///< On the CPU, this is host memory too.
  disk,    ///< Where the record lies.
  scratch,
};

/// One use of memory or disk, in bytes.
struct Need {
  Store store = Store::host;
  std::string what;
  std::string remedy;  ///< Such as "lower train.batch".
  double worst = 0;    ///< Of any one rank.
  /// What the ranks are certain to hold, by rank as far as it goes. All needs' must be held at one
  /// moment, since a run is refused on their sum.
  std::vector<double> least;
  bool rank_0_only = false;  ///< Also for what all ranks write to the record's folder.

  [[nodiscard]] double worst_on(int rank) const { return rank_0_only && rank != 0 ? 0 : worst; }
  [[nodiscard]] double least_on(int rank) const {
    return rank < std::ssize(least) ? least[rank] : 0;
  }
};
using Needs = std::vector<Need>;

/// Jobs of one kind, if none stops early.
struct JobGroup {
  std::string name;
  double jobs = 0;
  double steps = 0;  ///< Of the optimiser.
  double flops = 0;

  void add(const JobGroup& more, double times = 1);
};

/// Every rank has the same. Only `check_inputs` may send a message or read a file.
class Forecast {
 public:
  virtual ~Forecast() = default;

  /// Every run asks for these, so they must take next to no time.
  [[nodiscard]] virtual Needs needs(const Layout& layout) const = 0;

  // Only a dry run calls the rest.

  /// Throws InputError, on every rank, for what a run would find only as it loads its inputs.
  virtual void check_inputs() const {}
  /// The setting run.collectives, in a suite that has it.
  [[nodiscard]] virtual std::string collectives() const { return "auto"; }
  /// Sentences on the data, and on what the worst case is taken to be.
  [[nodiscard]] virtual std::vector<std::string> description() const = 0;
  [[nodiscard]] virtual std::vector<JobGroup> jobs() const = 0;
  [[nodiscard]] virtual Schedule schedule(const Layout& layout) const = 0;
};

/// A table of the record, by its columns of numbers and of text.
struct TableSize {
  double rows = 0;
  double numbers = 0;
  double texts = 0;
  double characters = 0;  ///< Of a row's texts together, at most.

  [[nodiscard]] double bytes_in_memory() const;
};

/// The record in rank 0's memory, where `copies` of its tables are held, and on disk. "timing" is
/// added, with rows for so many `steps`. The memory that is certain is `least`.
void add_record_needs(Needs& needs, std::vector<TableSize> tables, double steps,
                      const Layout& layout, const std::string& remedy, double copies = 1,
                      double least = 0);
/// Files in the record's folder.
void add_final_weights(Needs& needs, double worst, double least, const std::string& remedy);
/// `bytes` are those of one, and it is kept until the next is complete.
void add_checkpoints(Needs& needs, double bytes, const std::string& remedy);
/// On a GPU, what NVIDIA's libraries are allowed. On the CPU, nothing.
void add_gpu_libraries(Needs& needs, const Layout& layout, int workspaces);

}  // namespace fedbench
