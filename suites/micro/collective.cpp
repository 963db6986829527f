#include "suites/micro/collective.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "core/error.hpp"

namespace fedbench::micro {
namespace {

constexpr double kGigabyte = 1e9;

/// Each rank holds a multiple of this value at `index`. Whole floats below 2^24 add up exactly in
/// any order.
template <class T>
T unit_at(std::size_t index) {
  if constexpr (std::is_same_v<T, float>) return static_cast<float>(index % 31) - 15;
  return static_cast<T>((index + 1) * 0x9E3779B97F4A7C15 >> 28);
}

/// Calls each(first, values) with values[i] = factor * unit_at(first + i), a few MB at a time.
template <class T, class Each>
void in_chunks(std::size_t count, std::int64_t factor, Each each) {
  constexpr std::size_t kChunk = 1 << 20;
  for (std::size_t first = 0; first < count; first += kChunk) {
    std::vector<T> values(std::min(kChunk, count - first));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<T>(factor) * unit_at<T>(first + i);
    each(first, values);
  }
}

template <class T>
Buffer filled(Stream& stream, std::size_t bytes, std::int64_t factor) {
  Buffer buffer = stream.device().allocate(bytes);
  in_chunks<T>(bytes / sizeof(T), factor, [&](std::size_t first, const std::vector<T>& values) {
    stream.upload(buffer.as<T>() + first, values.data(), values.size() * sizeof(T));
  });
  stream.synchronise();
  return buffer;
}

template <class T>
bool holds(Stream& stream, const Buffer& buffer, std::int64_t factor) {
  bool same = true;
  in_chunks<T>(buffer.bytes() / sizeof(T), factor,
               [&](std::size_t first, const std::vector<T>& values) {
                 same = same && to_host(stream, buffer.as<T>() + first, values.size()) == values;
               });
  return same;
}

std::string text_of_rank(int rank, std::size_t bytes) {
  std::string text(bytes, '\0');
  for (std::size_t i = 0; i < bytes; ++i)
    text[i] = static_cast<char>(unit_at<std::int64_t>(i + (std::size_t{1} << 32) * rank));
  return text;
}

struct Tried {
  std::function<void()> call;
  bool right;         ///< Whether the first call's result was right on this rank.
  double bus_factor;  ///< busbw / algbw, as nccl-tests defines them.
};

template <class T>
Tried all_reduce(std::size_t bytes, Collectives& collectives, Stream& stream) {
  const std::int64_t ranks = collectives.ranks();
  // Small factors keep a float sum exact on any number of ranks.
  const auto factor_of = [](std::int64_t rank) { return rank % 7 + 1; };
  std::int64_t total = 0;
  for (int rank = 0; rank < ranks; ++rank) total += factor_of(rank);
  const Buffer values = filled<T>(stream, bytes, factor_of(collectives.rank()));
  const auto call = [&collectives, values] {
    collectives.sum(values.as<T>(), values.bytes() / sizeof(T));
  };
  call();
  const bool right = holds<T>(stream, values, total);
  stream.fill(values.as(), 0, bytes);  // Sums of sums would overflow.
  stream.synchronise();
  return {call, right, 2 - 2 / static_cast<double>(ranks)};
}

Tried broadcast(std::size_t bytes, Collectives& collectives) {
  const auto text = std::make_shared<std::string>(text_of_rank(collectives.rank(), bytes));
  const auto call = [&collectives, text] {
    collectives.broadcast(std::as_writable_bytes(std::span(*text)), 0);
  };
  call();
  return {call, *text == text_of_rank(0, bytes), 1};
}

Tried all_gather(std::size_t part, Collectives& collectives) {
  const auto mine = std::make_shared<std::string>(text_of_rank(collectives.rank(), part));
  const std::vector<std::string> all = collectives.all_gather(*mine);
  bool right = std::ssize(all) == collectives.ranks();
  for (int rank = 0; right && rank < collectives.ranks(); ++rank)
    right = all[rank] == text_of_rank(rank, part);
  return {[&collectives, mine] { collectives.all_gather(*mine); }, right,
          1 - 1.0 / collectives.ranks()};
}

Tried ring(std::size_t bytes, Collectives& collectives, Stream& stream) {
  const int next = (collectives.rank() + 1) % collectives.ranks();
  const int previous = (collectives.rank() + collectives.ranks() - 1) % collectives.ranks();
  const Buffer source = filled<std::int64_t>(stream, bytes, collectives.rank() + 1);
  const Buffer target = filled<std::int64_t>(stream, bytes, 0);
  const auto call = [=, &collectives] {
    const std::array sends{Send{next, {source.as(), bytes}}};
    const std::array receives{Receive{previous, {target.as(), bytes}}};
    collectives.exchange_on_device(sends, receives);
  };
  call();
  return {call, holds<std::int64_t>(stream, target, previous + 1), 1};
}

Tried try_once(Pattern pattern, std::size_t bytes, Collectives& collectives, Stream& stream) {
  if (pattern == Pattern::exact_sum) return all_reduce<std::int64_t>(bytes, collectives, stream);
  if (pattern == Pattern::float_sum) return all_reduce<float>(bytes, collectives, stream);
  if (pattern == Pattern::broadcast) return broadcast(bytes, collectives);
  if (pattern == Pattern::ring) return ring(bytes, collectives, stream);
  return all_gather(bytes / collectives.ranks(), collectives);
}

/// An all-gather's size is rounded up to equal parts.
std::size_t size_on(std::size_t ranks, const Traffic& traffic) {
  return traffic.pattern == Pattern::all_gather ? round_up(traffic.bytes, ranks) : traffic.bytes;
}

}  // namespace

CollectiveRow row_of(const Traffic& traffic, std::size_t ranks, const std::string& place) {
  const Pattern pattern = traffic.pattern;
  const std::string table = fmt::format(
      "{} on {} ranks, over {}", kPatternNames.at(static_cast<std::size_t>(pattern)), ranks, place);
  const std::size_t bytes = size_on(ranks, traffic);
  if (pattern == Pattern::exact_sum)
    return {table, bytes, bytes / sizeof(std::int64_t), "int64", "sum"};
  if (pattern == Pattern::float_sum) return {table, bytes, bytes / sizeof(float), "float", "sum"};
  if (pattern == Pattern::broadcast) return {table, bytes, bytes, "uint8", "none", 0};
  return {table, bytes, pattern == Pattern::all_gather ? bytes / ranks : bytes, "uint8"};
}

Workload on_wall_clock(const std::function<void()>& call, Cost cost) {
  const auto run = [call] {
    const Stopwatch stopwatch;
    call();
    return stopwatch.elapsed().count();
  };
  return {.run = run, .once = call, .pieces = {Piece{cost}}};
}

std::string lack_of_memory(std::size_t needed, const World& world, const DeviceInfo& device,
                           int ranks_on_device) {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  std::size_t share = std::min<std::size_t>(
      limit.rlim_cur, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / world.local_size());
  if (device.kind == DeviceKind::cuda)
    share = std::min(share, device.memory_bytes / ranks_on_device);
  std::string mine;
  if (needed > share / 2) {  // The other half is left to other processes.
    mine = fmt::format("it may need {} MiB on each rank, over half of the {} MiB that rank {} has",
                       needed >> 20, share >> 20, world.rank());
  }
  for (const std::string& reason : world.all_gather(mine)) {
    if (!reason.empty()) return reason;
  }
  return "";
}

Workload collective(const Traffic& traffic, Collectives& collectives, Stream& stream) {
  const std::size_t bytes = size_on(collectives.ranks(), traffic);
  const Tried tried = try_once(traffic.pattern, bytes, collectives, stream);
  if (!collectives.all_agree(tried.right)) throw CheckFailed("a rank got a wrong result");

  const auto size = static_cast<double>(bytes);
  Cost cost{.bytes = 2 * size};
  if (traffic.pattern == Pattern::exact_sum)
    cost.flops = tried.bus_factor / 2 * size / sizeof(std::int64_t);
  if (traffic.pattern == Pattern::float_sum)
    cost.flops = tried.bus_factor / 2 * size / sizeof(float);
  Workload workload = on_wall_clock(tried.call, cost);
  workload.rates["algbw"] = size / kGigabyte;
  workload.rates["busbw"] = tried.bus_factor * size / kGigabyte;
  return workload;
}

}  // namespace fedbench::micro
