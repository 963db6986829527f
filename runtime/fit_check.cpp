#include "runtime/fit_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "mpi/message.hpp"
#include "record/weight_store.hpp"
#include "runtime/peak_memory.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

constexpr double kMebibyte = 1 << 20;
/// Code that is yet to be paged in, and the buffers of HDF5 and MPI.
constexpr double kLibraryBytes = 32 * kMebibyte;
/// A stack, and what its own malloc arena keeps.
constexpr double kThreadBytes = 8 * kMebibyte;

double bytes_in(const fs::path& folder) {
  double bytes = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::uintmax_t size = entry.file_size(error);
    if (!error) bytes += static_cast<double>(size);
  }
  return bytes;
}

}  // namespace

Layout started_layout(const World& world, const DeviceInfo& device, int threads) {
  Layout layout{world.size(), threads, device};
  if (layout.on_gpu()) {
    layout.ranks_on_device =
        static_cast<int>(std::ranges::count(world.all_gather(device.uuid), device.uuid));
  }
  return layout;
}

Needs all_needs(Needs needs, const Layout& layout) {
  const Need program{
      Store::host, "the program and its list of the data", "run fewer ranks on a node",
      static_cast<double>(peak_resident_bytes()) + kLibraryBytes + layout.threads * kThreadBytes};
  for (const Store store : {Store::host, Store::device}) {
    if (!layout.on_gpu()) break;
    needs.push_back({store, "NVIDIA's libraries", "run fewer ranks on a node", kGpuRankMargin});
  }
  needs.insert(needs.begin(), program);
  return needs;
}

Claim claim_on_disk(const Needs& needs, const fs::path& record) {
  const fs::path folder = WeightStore(record).folder();
  Claim claim = claim_on(disk_limit(folder), needs, std::array{Store::disk}, 0);
  // A file that an earlier run has left there is not written again.
  claim.least.bytes -= std::min(claim.least.bytes, bytes_in(folder));
  for (Claim::Amount* amount : {&claim.least, &claim.worst}) {
    amount->remedy += ", or give another --out";
  }
  return claim;
}

Fit judge_ranks(const Needs& needs, const Layout& layout, const World& world,
                const RunPlaces& places) {
  const int rank = world.rank();
  std::vector<Claim> claims;
  std::vector in_host_memory{Store::host};
  if (layout.on_gpu()) {
    claims.push_back(
        claim_on(gpu_memory_limit(layout.device), needs, std::array{Store::device}, rank));
  } else {
    in_host_memory.push_back(Store::device);
  }
  for (const Limit& limit : host_memory_limits()) {
    claims.push_back(claim_on(limit, needs, in_host_memory, rank));
  }
  for (Claim& claim : claims) claim.limit.enforced &= !places.resumes;
  if (rank == 0) claims.push_back(claim_on_disk(needs, places.record));
  if (std::ranges::count(needs, Store::scratch, &Need::store) > 0) {
    claims.push_back(claim_on(disk_limit(places.scratch), needs, std::array{Store::scratch}, rank));
  }
  std::vector<Claim> all;
  for (const auto& theirs : gather(world, claims))
    all.insert(all.end(), theirs.begin(), theirs.end());
  return judge(all);
}

void refuse_for(const std::vector<std::string>& refusals) {
  if (!refusals.empty()) throw InputError("{}", fmt::join(refusals, "; and "));
}

void require_fit(const Needs& needs, const Layout& layout, const World& world,
                 const RunPlaces& places, Progress& progress) {
  const Fit fit = judge_ranks(all_needs(needs, layout), layout, world, places);
  refuse_for(fit.refusals);
  for (const std::string& warning : fit.warnings) progress.say("warning: " + warning);
}

}  // namespace fedbench
