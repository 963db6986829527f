#include "runtime/estimate_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/number_text.hpp"
#include "core/text_table.hpp"

namespace fedbench {
namespace {

constexpr int kMaxRanksListed = 16;
constexpr std::size_t kMaxJobsNamed = 12;
constexpr std::size_t kLineWidth = 100;

std::string jobs_text(std::vector<std::pair<std::string, Work>> groups) {
  std::erase_if(groups, [](const auto& group) { return group.second.jobs == 0; });
  Work all;
  for (const auto& [name, work] : groups) all.add(work);
  groups.emplace_back("all", all);
  std::vector<TextRow> rows{{"", "jobs", "steps", "FLOPs"}};
  for (const auto& [name, work] : groups) {
    const auto [jobs, steps, flops] = work;
    rows.push_back({name, count_text(jobs), count_text(steps), fmt::format("{:.2e}", flops)});
  }
  return "\nJobs, at worst\n" + align_columns(rows);
}

std::string first_jobs_text(int rank, std::span<const std::string> names) {
  std::vector<std::string> words(names.begin(),
                                 names.begin() + std::min(names.size(), kMaxJobsNamed));
  if (names.size() > words.size()) {
    words.push_back(fmt::format("and {} more", names.size() - words.size()));
  }
  std::string text;
  std::string line = fmt::format("  rank {}:", rank);
  for (const std::string& word : words) {
    if (line.size() + word.size() >= kLineWidth)
      text += std::exchange(line, std::string(3, ' ')) + '\n';
    line += ' ' + word;
  }
  return text + line + '\n';
}

std::string placement_text(const Schedule& schedule) {
  const std::span<const RankShare> totals = schedule.totals();
  double cost = 0;
  for (const RankShare& total : totals) cost += total.cost;
  const auto load = [cost](const RankShare& total) {
    return fmt::format("{:.3g}%", cost > 0 ? 100 * total.cost / cost : 0);
  };
  const int listed =
      std::ssize(totals) <= kMaxRanksListed ? static_cast<int>(totals.size()) : kMaxRanksListed / 2;
  std::vector<TextRow> rows{{"rank", "jobs", "load"}};
  std::string first_jobs;
  for (int rank = 0; rank < listed; ++rank) {
    rows.push_back({std::to_string(rank), count_text(totals[rank].jobs), load(totals[rank])});
    const std::vector<std::string>& names = schedule.first_jobs()[rank];
    if (!names.empty()) first_jobs += first_jobs_text(rank, names);
  }
  std::string text = fmt::format("\nPlacement, in {} with a barrier after each\n{}",
                                 counted(schedule.stages(), "stage"), align_columns(rows));
  if (const auto rest = totals.subspan(listed); !rest.empty()) {
    const auto [least, most] = std::ranges::minmax(rest, {}, &RankShare::cost);
    text += fmt::format(
        "  The other {} ranks have {} to {} each; {} of them have no job.\n",
        count_text(static_cast<double>(rest.size())), load(least), load(most),
        count_text(static_cast<double>(std::ranges::count(rest, 0.0, &RankShare::jobs))));
  }
  return first_jobs.empty() ? text : text + "\nThe first jobs, as name@client\n" + first_jobs;
}

std::string speed_up_text(const std::function<Schedule(int)>& schedule_on, const Layout& layout,
                          double time) {
  const double alone = layout.ranks == 1 ? time : schedule_on(1).time();
  if (alone == 0) return "";
  std::string text = "\nSpeed-up over one such rank, at best\n";
  if (layout.ranks > 1) {
    text +=
        fmt::format("  On {}: {:.2f}, an efficiency of {:.3g}%.\n", counted(layout.ranks, "rank"),
                    alone / time, 100 * alone / time / layout.ranks);
  }
  const Saturation enough = find_saturation(schedule_on);
  if (layout.ranks > 1 && enough.ranks == layout.ranks && enough.reached)
    return text + "  More ranks gain nothing, or less than 1%.\n";
  return text + fmt::format("  On {}: {:.2f}. {}\n", counted(enough.ranks, "rank"),
                            alone / enough.time,
                            enough.reached ? "More ranks gain nothing, or less than 1%."
                                           : "More ranks would gain, and were not tried.");
}

/// Nothing if no need lies in those stores.
std::string needs_text(std::string_view title, const Needs& needs,
                       std::initializer_list<Store> stores, int ranks) {
  Needs parts;
  std::vector<double> least(ranks);
  double all = 0;
  for (const Need& need : needs) {
    if (std::ranges::count(stores, need.store) == 0) continue;
    all += need.worst;
    for (int rank = 0; rank < ranks; ++rank) least[rank] += need.least_on(rank);
    const auto found = std::ranges::find(parts, need.what, &Need::what);
    if (found == parts.end()) {
      parts.push_back(need);
    } else {
      found->worst += need.worst;
    }
  }
  if (parts.empty()) return "";
  std::vector<TextRow> rows;
  for (const Need& part : parts) {
    const bool one_rank = part.rank_0_only && part.store != Store::disk && ranks > 1;
    rows.push_back({part.what + (one_rank ? ", on rank 0" : ""), format_bytes(part.worst)});
  }
  rows.push_back({"all", format_bytes(all)});
  if (const double certain = std::ranges::max(least); certain > 0) {
    rows.push_back({"of which certain", format_bytes(certain)});
  }
  return fmt::format("\n{}\n{}", title, align_columns(rows));
}

}  // namespace

std::string estimate_text(const Estimate& estimate, const Layout& layout,
                          const std::function<Schedule(int ranks)>& schedule_on) {
  const Needs& needs = estimate.needs;
  std::string text = jobs_text(estimate.work) + placement_text(estimate.schedule) +
                     speed_up_text(schedule_on, layout, estimate.schedule.time());
  const int ranks = layout.ranks;
  if (layout.on_gpu()) {
    text += needs_text("Host memory of a rank", needs, {Store::host}, ranks);
    text += needs_text("GPU memory of a rank", needs, {Store::device}, ranks);
  } else {
    text += needs_text("Host memory of a rank", needs, {Store::host, Store::device}, ranks);
  }
  return text +
         needs_text("Disk, besides the record and its checkpoints", needs, {Store::disk}, ranks) +
         needs_text("Scratch space of a rank", needs, {Store::scratch}, ranks);
}

}  // namespace fedbench
