#include "runtime/profiler.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/error.hpp"
#include "core/number_text.hpp"
#include "core/text_table.hpp"
#include "mpi/message.hpp"
#include "record/durable_file.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kOpening = R"({"displayTimeUnit":"ms","traceEvents":[)";
/// Ops, and as many ranges, over all ranks: some 50 MB each, which a viewer still opens.
constexpr std::size_t kMaxEvents = 400'000;
constexpr std::size_t kOpsShown = 12;

void check_place(const std::filesystem::path& file, const std::filesystem::path& record) {
  std::error_code error;
  if (weakly_canonical(absolute(file), error) == weakly_canonical(absolute(record), error)) {
    throw InputError("--profile and --out must name different files");
  }
  if (std::filesystem::exists(file, error)) {
    std::string start(kOpening.size(), '\0');
    const bool regular = std::filesystem::is_regular_file(file, error);
    if (regular) start.resize(std::ifstream(file).read(start.data(), std::ssize(start)).gcount());
    if (!regular || (!start.empty() && start != kOpening)) {
      throw InputError("--profile would replace {}, which is not a trace of fedbench's",
                       file.string());
    }
  }
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw InputError("cannot write the --profile {}: {}", file.string(), error.message());
  }
}

/// A rank is a process, and a trace row a thread. Each event has a comma before it.
std::string events_json(const Profile& profile, int rank) {
  using Json = nlohmann::json;
  std::string text;
  const auto add = [&](const char* phase, int thread, const std::string& name, Json fields) {
    fields.update({{"ph", phase}, {"pid", rank}, {"tid", thread}, {"name", name}});
    text += ",\n" + fields.dump();
  };
  // A viewer gives thread 0 to the kernel's idle task, and takes one number for one thread.
  const auto thread_of = [rank](int row) { return 1 + row + 10'000 * rank; };
  add("M", thread_of(0), "process_name", {{"args", {{"name", fmt::format("rank {}", rank)}}}});
  std::set<int> rows;
  for (const TraceEvent& event : profile.events) {
    const int thread = thread_of(event.thread);
    if (rows.insert(event.thread).second) {
      const std::string name = event.thread == 0 ? "main" : fmt::format("thread {}", event.thread);
      add("M", thread, "thread_name", {{"args", {{"name", name}}}});
    }
    // Both ends are rounded to nanoseconds, and not the length, so that what was nested stays so.
    const double start = std::round(event.start * 1e9);
    const double end = std::round((event.start + event.seconds) * 1e9);
    const bool is_op = !event.op.empty();
    Json fields{{"ts", start / 1e3}, {"dur", (end - start) / 1e3}, {"cat", is_op ? "op" : "range"}};
    if (is_op) fields["args"]["layer"] = event.name;
    add("X", thread, is_op ? std::string(event.op) : event.name, std::move(fields));
  }
  return text;
}

}  // namespace

Profiler::Profiler(const World& world, MeteredDevice& device, std::filesystem::path file,
                   const std::filesystem::path& record)
    : world_(world), device_(device), file_(std::move(file)) {
  world.together([&] {
    if (world.rank() == 0) check_place(file_, record);
  });
  world.barrier();
  device.begin_profile(kMaxEvents / world.size());
}

Table Profiler::ops() const {
  const auto& own = device_.profile().ops;
  std::map<std::string, OpTotal> totals;
  for (const auto& rank : gather(world_, decltype(totals)(own.begin(), own.end()))) {
    for (const auto& [op, total] : rank) totals[op] += total;
  }
  std::vector<std::pair<std::string, OpTotal>> sorted(totals.begin(), totals.end());
  std::ranges::sort(sorted, std::greater(), [](const auto& op) { return op.second.seconds; });
  Table table;
  for (const auto& [op, total] : sorted) {
    table.append({{"op", op},
                  {"calls", total.calls},
                  {"seconds", total.seconds},
                  {"flops", total.cost.flops},
                  {"bytes", total.cost.bytes}});
  }
  return table;
}

std::string Profiler::write_trace() const {
  std::vector<std::string> parts(world_.size());
  std::string& own = parts[world_.rank()] = events_json(device_.profile(), world_.rank());
  std::vector<std::int64_t> sizes(parts.size());
  sizes[world_.rank()] = std::ssize(own);
  sizes.push_back(device_.profile().dropped);
  world_.sum(sizes);
  if (world_.rank() != 0) {
    const Send send{0, std::as_bytes(std::span(own))};
    world_.exchange({&send, 1}, {});
    return "";
  }

  std::vector<Receive> receives;
  for (int rank = 1; rank < world_.size(); ++rank) {
    parts[rank].resize(sizes[rank]);
    receives.push_back({rank, std::as_writable_bytes(std::span(parts[rank]))});
  }
  world_.exchange({}, receives);
  own.erase(0, 1);  // The first comma.
  std::vector<std::string_view> pieces{kOpening};
  pieces.insert(pieces.end(), parts.begin(), parts.end());
  pieces.emplace_back("\n]}\n");
  replace_durably(file_, pieces);
  const std::string left_out =
      sizes.back() == 0 ? "" : fmt::format(", without the last {} events", sizes.back());
  return fmt::format("trace: {}{}", file_.string(), left_out);
}

std::string costliest_ops_text(const Table& ops) {
  if (ops.rows() == 0) return "";
  const std::vector<double>& seconds = ops.reals("seconds");
  const double all = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::vector<TextRow> rows{{"op", "calls", "seconds", "share", "FLOP/s", "bytes/s"}};
  for (std::size_t row = 0; row < std::min(kOpsShown, ops.rows()); ++row) {
    rows.push_back({ops.texts("op")[row], fmt::to_string(ops.integers("calls")[row]),
                    fmt::format("{:.3f}", seconds[row]),
                    fmt::format("{:.1f}%", 100 * seconds[row] / all),
                    with_prefix(ops.reals("flops")[row] / seconds[row]),
                    with_prefix(ops.reals("bytes")[row] / seconds[row])});
  }
  return "The costliest ops, over all ranks and workers:\n" + align_columns(rows);
}

}  // namespace fedbench
