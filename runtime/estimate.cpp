#include "runtime/estimate.hpp"

#include <algorithm>

#include "runtime/worker_pool.hpp"

namespace fedbench {
namespace {

constexpr double kCell = 8;
/// What malloc adds to a block, and rounds it up by.
constexpr double kBlockOverhead = 24;

double bytes_in_file(const TableSize& table) {
  return table.rows * (table.numbers * kCell + table.characters);
}

/// The digest sorts a table's rows, each as a string.
double bytes_to_digest(const TableSize& table) {
  return bytes_in_file(table) +
         table.rows * (table.texts * kCell + sizeof(std::string) + kBlockOverhead);
}

}  // namespace

void JobGroup::add(const JobGroup& more, double times) {
  jobs += times * more.jobs;
  steps += times * more.steps;
  flops += times * more.flops;
}

double TableSize::bytes_in_memory() const {
  return rows * (numbers * kCell + texts * sizeof(std::string));
}

void add_record_needs(Needs& needs, std::vector<TableSize> tables, double steps,
                      const Layout& layout, const std::string& remedy, double copies,
                      double least) {
  // Of "timing", "timing_detail" and "work", for each rank and step.
  constexpr double kPhases = 30;
  // The settings, the notes, the provenance, the small tables, and every column's index.
  constexpr double kFixedBytes = 1 << 20;
  constexpr double kRowOfARank = 1024;
  const TableSize timing{steps * layout.ranks * kPhases, 4, 1, 10};
  tables.push_back(timing);

  double file = kFixedBytes + kRowOfARank * layout.ranks;
  double memory = 0;
  double digest = 0;
  for (const TableSize& table : tables) {
    file += bytes_in_file(table);
    // A short text lies within its string.
    const bool long_texts = table.characters > 16 * table.texts;
    memory += table.bytes_in_memory() +
              (long_texts ? table.rows * (table.characters + kBlockOverhead) : 0);
    digest = std::max(digest, bytes_to_digest(table));
  }
  needs.push_back({.what = "the record's tables",
                   .remedy = remedy,
                   .worst = copies * memory + digest + file,
                   .least = {least},
                   .rank_0_only = true});
  needs.push_back({.store = Store::disk,
                   .what = "the record, twice",
                   .remedy = remedy,
                   .worst = 2 * file,
                   .rank_0_only = true});
}

void add_final_weights(Needs& needs, double worst, double least, const std::string& remedy) {
  needs.push_back({Store::disk, "final weights", remedy, worst, {least}, true});
}

void add_checkpoints(Needs& needs, double bytes, const std::string& remedy) {
  needs.push_back({Store::disk, "two checkpoints", remedy, 2 * bytes, {}, true});
}

void add_gpu_libraries(Needs& needs, const Layout& layout, int workspaces) {
  if (!layout.on_gpu()) return;
  needs.push_back({Store::host, "NVIDIA's libraries", "run fewer ranks on a node", kGpuRankMargin});
  needs.push_back({Store::device, "NVIDIA's libraries", "lower run.jobs_per_gpu",
                   kGpuRankMargin + workspaces * kGpuJobMargin});
}

}  // namespace fedbench
