#include "mpi/spread_models.hpp"

#include <algorithm>
#include <cmath>

namespace fedbench {
namespace {

/// The count is fixed, because distances are summed slice by slice, and the order decides the bits.
constexpr int kSlices = 16;

/// Among more ranks than slices, several share a slice's distances. Each of them fetches the slice,
/// so this is the least number that keeps the most ranks busy, up to twice the fewest that can.
int groups_for(int ranks) {
  const auto time = [&](int groups) { return 1.0 * divide_up(kSlices * groups, ranks) / groups; };
  int best = 1;
  for (int groups = 2; ranks > kSlices && groups <= 2 * divide_up(ranks, kSlices); ++groups) {
    if (time(groups) < time(best)) best = groups;
  }
  return best;
}

}  // namespace

SpreadModels::Slice SpreadModels::slice(int task) const {
  const int index = task % slices_;
  const auto length = round_up<std::int64_t>(divide_up<std::int64_t>(count_, slices_), 8);
  const std::int64_t first = std::min(index * length, count_);
  return {index, task / slices_, first,
          task < slices_ * groups_ ? std::min(length, count_ - first) : 0};
}

void SpreadModels::visit_own_slices(const Visit& visit) {
  const int rank = collectives_.rank();
  const int ranks = collectives_.ranks();
  const auto remote =
      std::ranges::count_if(models_, [&](auto model) { return model.rank != rank; });
  const Buffer inbox = stream_.device().allocate(
      rank < slices_ * groups_ ? remote * slice(0).count * sizeof(float) : 0);
  const Buffer table = stream_.device().allocate(models_.size() * sizeof(float*));

  for (int turn = 0; turn < slices_ * groups_; turn += ranks) {
    const Slice own = slice(turn + rank);
    std::vector<Send> sends;
    std::vector<Receive> receives;
    std::vector<const float*> rows;
    for (const HeldModel& model : models_) {
      if (model.rank != rank) {
        if (own.count == 0) continue;
        const std::span row(inbox.as<float>() + receives.size() * own.count, own.count);
        receives.push_back({model.rank, std::as_writable_bytes(row)});
        rows.push_back(row.data());
        continue;
      }
      rows.push_back(model.weights + own.first);
      for (int other = 0; other < ranks; ++other) {
        const Slice theirs = slice(turn + other);
        if (other == rank || theirs.count == 0) continue;
        sends.push_back(
            {other, std::as_bytes(std::span(model.weights + theirs.first, theirs.count))});
      }
    }
    collectives_.exchange_on_device(sends, receives);
    if (own.count == 0) continue;
    stream_.upload(table.as(), static_cast<const void*>(rows.data()), table.bytes());
    visit(own, rows, table.as<const float*>());
    stream_.synchronise();
  }
}

// In both functions below, a rank leaves zeros outside its slices, so an integer sum gathers them.

bool SpreadModels::trimmed_mean(int trim, float* result) {
  const Buffer diverged = stream_.device().allocate(sizeof(std::int32_t));
  stream_.fill(diverged.as(), 0, diverged.bytes());
  if (collectives_.ranks() > 1) stream_.fill(result, 0, count_ * sizeof(float));
  // A value's mean does not depend on the slices, so every rank has as many. One needs only one.
  slices_ = collectives_.ranks() > 1 ? round_up(kSlices, collectives_.ranks()) : 1;
  groups_ = 1;
  visit_own_slices([&](const Slice& own, auto rows, const float* const* table) {
    stream_.run(op::TrimmedMean{own.count, static_cast<int>(rows.size()), table, trim,
                                result + own.first, diverged.as<std::int32_t>()});
  });
  const bool healthy = to_host(stream_, diverged.as<std::int32_t>(), 1).front() == 0;
  collectives_.sum(reinterpret_cast<std::int64_t*>(result), count_ / 2);
  return collectives_.all_agree(healthy);
}

std::vector<double> SpreadModels::squared_distances() {
  const std::size_t models = models_.size();
  const std::size_t pairs = models * (models - 1) / 2;
  std::vector<double> distances(models * models);
  if (pairs == 0) return distances;
  slices_ = kSlices;
  groups_ = groups_for(collectives_.ranks());

  // [slices, pairs], where the pair of models i > j is at i * (i - 1) / 2 + j.
  const Buffer by_slice = stream_.device().allocate(kSlices * pairs * sizeof(double));
  stream_.fill(by_slice.as(), 0, by_slice.bytes());
  visit_own_slices([&](const Slice& own, auto rows, const float* const* table) {
    for (std::size_t i = 1 + own.group; i < models; i += groups_) {
      stream_.run(
          op::SquaredDistances{own.count, rows[i], static_cast<int>(i), table,
                               by_slice.as<double>() + own.index * pairs + i * (i - 1) / 2});
    }
  });
  stream_.synchronise();
  collectives_.sum(by_slice.as<std::int64_t>(), kSlices * pairs);

  const std::vector<double> parts = to_host(stream_, by_slice.as<double>(), kSlices * pairs);
  for (std::size_t i = 1, pair = 0; i < models; ++i) {
    for (std::size_t j = 0; j < i; ++j, ++pair) {
      double sum = 0;
      for (int index = 0; index < kSlices; ++index) sum += parts[index * pairs + pair];
      distances[i * models + j] = distances[j * models + i] = std::isnan(sum) ? HUGE_VAL : sum;
    }
  }
  return distances;
}

}  // namespace fedbench
