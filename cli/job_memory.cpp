#include "cli/job_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <optional>
#include <sstream>

#include "core/text.hpp"
#include "runtime/fit.hpp"

namespace fedbench {
namespace {

/// The first node has rank 0, which needs most.
double planned_bytes(const SlurmOptions& job, const Needs& needs) {
  constexpr double kHeadroom = 1.25;
  // The estimate has no line for the launcher's daemons, or for a fabric's pinned buffers.
  constexpr double kRankAllowance = 256 << 20;
  std::vector stores{Store::host};
  if (job.gpus == 0) stores.push_back(Store::device);
  double bytes = 0;
  for (int rank = 0; rank < job.ranks_per_node; ++rank)
    bytes += kHeadroom * claim_on({}, needs, stores, rank).worst.bytes + kRankAllowance;
  // A rank on the CPU keeps images in at most half of its memory, and decodes the rest each time.
  const auto images = std::ranges::find(needs, "images", &Need::what);
  if (job.gpus > 0 || images == needs.end()) return bytes;
  return std::max(bytes, job.ranks_per_node * (2 * images->worst + kRankAllowance));
}

/// The MiB of the largest node in those partitions, or in the default one. Nothing if Slurm does
/// not answer. Where a site does not count memory, its nodes have 1.
std::optional<std::int64_t> largest_node(const std::string& partitions) {
  // NOLINTNEXTLINE(cert-env33-c): the command has no text of the user's.
  std::FILE* sinfo = popen("timeout 20 sinfo --noheader --exact --format='%P %m' 2>&1", "r");
  if (sinfo == nullptr) return std::nullopt;
  const std::vector<std::string> wanted = split_at(partitions, ',');
  std::optional<std::int64_t> largest;
  std::array<char, 1024> line{};
  while (std::fgets(line.data(), line.size(), sinfo) != nullptr) {
    std::string name;
    std::int64_t mebibytes = 0;
    if (!(std::istringstream(line.data()) >> name >> mebibytes)) continue;
    const bool is_default = name.ends_with('*');
    if (is_default) name.pop_back();
    if (partitions.empty() ? is_default : std::ranges::count(wanted, name) > 0)
      largest = std::max(largest.value_or(0), mebibytes);
  }
  return pclose(sinfo) == 0 ? largest : std::nullopt;
}

}  // namespace

std::int64_t job_mebibytes(const SlurmOptions& job, const Needs& needs) {
  // A whole node's threads are unknown here, and the need grows with them.
  if (job.run.threads == 0) return 0;
  const double unplanned = (job.gpus > 0 ? 4.0 : 2.0) * job.ranks_per_node * job.run.threads;
  const double gibibytes = needs.empty() ? unplanned : planned_bytes(job, needs) / (1 << 30);
  const auto mebibytes = static_cast<std::int64_t>(std::ceil(gibibytes)) * 1024;
  const std::optional<std::int64_t> largest = largest_node(job.partition);
  if (!largest || mebibytes <= *largest) return mebibytes;
  fmt::print(
      stderr,
      "The job may need {} MiB on a node, and Slurm counts at most {}, so it asks for all.\n",
      mebibytes, *largest);
  return 0;
}

}  // namespace fedbench
