#include "suites/score/measure.hpp"

#include <unistd.h>

#include <future>

#include "core/error.hpp"
#include "kernels/verify/verify.hpp"
#include "mpi/message.hpp"
#include "suites/score/link_timer.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

using Streams = std::vector<std::unique_ptr<Stream>>;

/// Runs each(0) to each(count - 1) at once; each(0) on this thread, which alone may call MPI.
void side_by_side(int count, const std::function<void(int)>& each) {
  std::vector<std::future<void>> others;
  for (int index = 1; index < count; ++index) {
    others.push_back(std::async(std::launch::async, each, index));
  }
  each(0);
  for (std::future<void>& other : others) other.get();
}

/// Keeps the message of the first check that fails.
void try_check(std::string& failure, const std::function<void()>& check) try {
  if (failure.empty()) check();
} catch (const CheckFailed& error) {
  failure = error.what();
}

/// A rank's copies of one part.
class Copies {
 public:
  Copies(const Part& part, const Streams& streams)
      : streams_(streams), copies_(part.joint ? 1 : streams.size()) {
    side_by_side(count(), [&](int copy) { copies_[copy] = part.make_copy(*streams[copy]); });
  }

  [[nodiscard]] int count() const { return static_cast<int>(copies_.size()); }
  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// Runs one pass, and returns this rank's seconds. All ranks start and end together, so that each
  /// is timed under the others' load, and never under that of their checks.
  double pass(const World& world, bool warm_up) {
    on_each(&Copy::reset);
    world.barrier();
    const Stopwatch stopwatch;
    on_each(&Copy::run);
    const double seconds = stopwatch.elapsed().count();
    world.barrier();
    try_check(failure_, [&] {
      side_by_side(count(), [&](int copy) { copies_[copy]->check(warm_up && copy == 0); });
    });
    return seconds;
  }

 private:
  void on_each(void (Copy::*action)()) {
    side_by_side(count(), [&](int copy) {
      std::invoke(action, *copies_[copy]);
      streams_[copy]->synchronise();
    });
  }

  const Streams& streams_;
  std::vector<std::unique_ptr<Copy>> copies_;
  std::string failure_;
};

void require_memory(std::span<const Part> parts, int copies, std::size_t share) {
  constexpr double kGibibyte = 1 << 30;
  std::size_t needed = 0;
  for (const Part& part : parts) needed += part.bytes * (part.joint ? 1 : copies);
  if (needed <= share) return;
  throw InputError(
      "{} copies of the workload need {:.1f} GiB on each rank, but a rank has {:.1f} "
      "GiB: use fewer ranks, or on the CPU fewer --threads",
      copies, static_cast<double>(needed) / kGibibyte, static_cast<double>(share) / kGibibyte);
}

void gather_failures(const World& world, std::string_view part, const std::string& own,
                     std::vector<FailedCheck>& failures) {
  int rank = 0;
  for (const std::string& message : world.all_gather(own)) {
    if (!message.empty()) failures.push_back({rank, std::string(part), message});
    ++rank;
  }
}

}  // namespace

Measurement measure(const World& world, Device& device, int threads,
                    const std::function<void(int pass)>& on_pass) {
  const bool on_gpu = device.info().kind == DeviceKind::cuda;
  const Workload workload = frozen_workload(on_gpu);
  const StreamOptions options{
      .precision = Precision::fp32, .deterministic = true, .cuda_graphs = true, .threads = 1};
  const ChosenCollectives server = choose_collectives("auto", world, device);
  const std::array parts{cnn_part(workload), aggregation_part(workload),
                         collective_part(workload, *server.collectives),
                         tiny_clients_part(workload), tensor_part(workload)};
  Measurement result{.copies = on_gpu ? workload.gpu_copies : threads,
                     .collectives = server.description};
  Streams streams;
  world.together([&] {
    require_memory(parts, result.copies,
                   on_gpu ? device.info().memory_bytes / server.ranks_on_device
                          : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / world.local_size());
    while (std::ssize(streams) < result.copies) streams.push_back(device.open_stream(options));
  });

  on_pass(0);
  std::string kernel_failure;
  try_check(kernel_failure, [&] { quick_check(device, options); });
  gather_failures(world, "kernels", kernel_failure, result.failures);
  std::vector<Copies> copies;
  for (const Part& part : parts) copies.emplace_back(part, streams).pass(world, true);
  LinkTimer links(world, *server.collectives, *streams.front(), workload.link_bytes);

  // The parts are interleaved, so that a slow spell costs each part one pass, not one part all.
  std::vector<PerPass> seconds(parts.size());
  for (int pass = 0; pass < kPasses; ++pass) {
    on_pass(pass + 1);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      seconds[part].at(pass) = copies[part].pass(world, false);
    }
    links.pass();
  }
  result.links = links.links();

  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Part& part = parts.at(index);
    PartTimes times{part.name, part.unit, part.work * copies[index].count(), part.work_in_a_round,
                    part.joint};
    times.seconds = gather(world, seconds[index]);
    result.parts.push_back(std::move(times));
    gather_failures(world, part.name, copies[index].failure(), result.failures);
  }
  return result;
}

}  // namespace fedbench::score
