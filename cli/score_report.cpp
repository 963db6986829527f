#include "cli/score_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/terminal_text.hpp"
#include "core/text_table.hpp"
#include "suites/score/workload.hpp"

namespace fedbench {
namespace {

using Json = nlohmann::ordered_json;

std::string machine_of(const ScoreReport& report) {
  return fmt::format("device {}, ranks {}, copies on each {}", report.device, report.hosts.size(),
                     report.measurement.copies);
}

const Json& rank_of(const ScoreReport& report, int rank) {
  return report.provenance["ranks"][rank];
}

/// One fault of a large machine can give thousands of lines, and the JSON has them all.
std::string first_lines(const std::vector<std::string>& lines) {
  constexpr std::size_t kMaxShown = 20;
  std::string text;
  for (std::size_t line = 0; line < std::min(lines.size(), kMaxShown); ++line)
    text += lines[line] + '\n';
  if (lines.size() > kMaxShown) text += fmt::format("  and {} more\n", lines.size() - kMaxShown);
  return text;
}

std::string figure_table(const std::vector<score::PartTimes>& parts) {
  std::vector<TextRow> rows{{"", "", "median", "least", "most", "spread"}};
  const auto add = [&](std::string_view name, std::string unit, const score::Figure& figure) {
    TextRow& row = rows.emplace_back(TextRow{std::string(name), std::move(unit)});
    for (const double value : {figure.median, figure.least, figure.most}) {
      row.push_back(value < 1e3 || value >= 1e7 ? fmt::format("{:#.4g}", value)
                                                : fmt::format("{:.0f}", value));
    }
    row.push_back(fmt::format("{:.1f}%", 100 * figure.spread()));
  };
  for (const score::PartTimes& part : parts) {
    add(part.name, fmt::format("{}/s on each rank", part.unit), rate_of(part));
  }
  add("score", "rounds/h on all ranks", score::score_of(parts));
  return align_columns(rows, 2);
}

std::string failures_text(const ScoreReport& report) {
  std::vector<std::string> lines;
  lines.reserve(report.measurement.failures.size());
  for (const auto& [rank, part, message] : report.measurement.failures) {
    lines.push_back(
        fmt::format("  {}: {}: {}", micro::rank_name(rank_of(report, rank)), part, message));
  }
  return first_lines(lines);
}

std::string slow_ranks_text(const ScoreReport& report) {
  std::string text;
  for (const auto& [rank, part, factor] : score::slow_ranks(report.measurement.parts)) {
    text += fmt::format("Slow: {}: its fastest pass of {} took {:.2f} times the usual time.\n",
                        micro::rank_name(rank_of(report, rank)), part, factor);
  }
  return text.empty() && report.hosts.size() > 1 ? "No rank is slow.\n" : text;
}

std::string links_text(const ScoreReport& report) {
  const std::vector<score::Link>& links = report.measurement.links;
  std::string text;
  bool comparable = false;
  for (const bool between_hosts : {false, true}) {
    const std::optional<score::LinkRates> rates = rates_of(links, between_hosts);
    if (!rates) continue;
    comparable = comparable || rates->count > 1;
    text += fmt::format("Links {}: {} tested, usually {:.3g} GB/s each way, at least {:.3g}.\n",
                        between_hosts ? "between hosts" : "within a host", rates->count,
                        rates->usual / 1e9, rates->least / 1e9);
  }
  for (const std::string& host : slow_hosts(links, report.hosts)) {
    text += fmt::format("Slow host: {}: all its links to other hosts are slow.\n", host);
  }
  std::vector<std::string> lines;
  for (const auto& [link, factor] : slow_links(links)) {
    lines.push_back(fmt::format(
        "Slow link: rank {} on {} and rank {} on {}: {:.3g} GB/s, {:.1f} times the usual time.",
        link.first, report.hosts[link.first], link.second, report.hosts[link.second],
        link.rate / 1e9, factor));
  }
  return text + (lines.empty() && comparable ? "No link is slow.\n" : first_lines(lines));
}

/// The power cap is left out: a healthy GPU reaches it on its tensor cores.
std::string throttling_text(const ScoreReport& report) {
  std::vector<std::string> lines;
  for (const Json& gpu : report.provenance["gpus"]) {
    if (!gpu.contains("throttling")) continue;
    for (const auto& [cause, share] : gpu["throttling"].items()) {
      if (cause == "sw_power_cap") continue;
      lines.push_back(fmt::format("Throttled: {}: {} in {:.3g}% of the samples.",
                                  micro::rank_name(rank_of(report, gpu["rank"].get<int>())), cause,
                                  100 * share.get<double>()));
    }
  }
  return first_lines(lines);
}

std::string baseline_text(const ScoreReport& report, const score::Baseline& baseline) {
  const std::vector<score::Standing> standings = hold_against(baseline, report.measurement.parts);
  std::vector<std::string_view> short_ones;
  for (const score::Standing& each : standings) {
    if (!each.met) short_ones.push_back(each.name);
  }
  std::string text = short_ones.empty() ? "Meets the baseline.\n"
                                        : fmt::format("FALLS SHORT of the baseline in: {}.\n",
                                                      fmt::join(short_ones, ", "));
  text +=
      fmt::format("  score is {:.4g}% of the baseline's {:.6g}, and {:.4g}% is needed.\n",
                  100 * standings.front().share, baseline.score, 100 * (1 - baseline.tolerance));
  for (const score::PartTimes& part : report.measurement.parts) {
    if (baseline.rates.empty()) break;
    const auto held = std::ranges::find(standings, part.name, &score::Standing::name);
    if (held != standings.end()) {
      text += fmt::format("  {} is {:.4g}% of the baseline's.\n", part.name, 100 * held->share);
    } else {
      text += fmt::format("  {} is not compared: the baseline {}.\n", part.name,
                          baseline.rates.contains(part.name) ? "had other ranks" : "lacks it");
    }
  }
  if (baseline.machine.empty() || baseline.machine == machine_of(report)) return text;
  return text + fmt::format("The baseline had another layout: {}.\n", baseline.machine);
}

Json figure_json(const char* name, const score::Figure& figure) {
  return {{name, figure.median},
          {"least", figure.least},
          {"most", figure.most},
          {"spread", figure.spread()}};
}

Json links_json(const ScoreReport& report) {
  const std::vector<score::Link>& links = report.measurement.links;
  Json json{{"links", Json::object()},
            {"slow_links", Json::array()},
            {"slow_hosts", slow_hosts(links, report.hosts)}};
  for (const bool between_hosts : {false, true}) {
    const std::optional<score::LinkRates> rates = rates_of(links, between_hosts);
    if (!rates) continue;
    json["links"][between_hosts ? "between_hosts" : "within_host"] = {{"count", rates->count},
                                                                      {"usual", rates->usual},
                                                                      {"least", rates->least},
                                                                      {"most", rates->most}};
  }
  for (const auto& [link, factor] : slow_links(links)) {
    json["slow_links"].push_back(
        {{"ranks", Json::array({link.first, link.second})},
         {"hosts", Json::array({report.hosts[link.first], report.hosts[link.second]})},
         {"rate", link.rate},
         {"factor", factor}});
  }
  return json;
}

Json baseline_json(const ScoreReport& report, const score::Baseline& baseline) {
  Json json{{"score", baseline.score},
            {"tolerance", baseline.tolerance},
            {"met", report.meets_baseline()}};
  for (const auto& [name, share, met] : hold_against(baseline, report.measurement.parts)) {
    if (name != "score") json["parts"][std::string(name)] = {{"share", share}, {"met", met}};
  }
  return json;
}

}  // namespace

bool ScoreReport::meets_baseline() const {
  return !baseline || (valid() && std::ranges::all_of(hold_against(*baseline, measurement.parts),
                                                      &score::Standing::met));
}

std::string ScoreReport::text() const {
  std::string text =
      fmt::format("Workload version {}: {}.\nRank 0 has {}. Collectives: {}.\n",
                  score::frozen_workload(false).version, machine_of(*this),
                  rank_of(*this, 0)["device"].get<std::string>(), measurement.collectives);
  for (const auto& [op, name] : kernels) text += fmt::format("kernel.{} is {}.\n", op, name);
  text += fmt::format("\n{}\n{}\n", figure_table(measurement.parts), valid() ? "VALID" : "INVALID");
  text +=
      failures_text(*this) + slow_ranks_text(*this) + throttling_text(*this) + links_text(*this);
  if (baseline && valid()) text += baseline_text(*this, *baseline);
  return printable(text);
}

std::string ScoreReport::json() const {
  Json json = figure_json("score", score::score_of(measurement.parts));
  json.update({{"valid", valid()},
               {"version", score::frozen_workload(false).version},
               {"commit", provenance["commit"]},
               {"machine", machine_of(*this)},
               {"device", device},
               {"device_model", rank_of(*this, 0)["device"]},
               {"ranks", hosts.size()},
               {"copies", measurement.copies},
               {"collectives", measurement.collectives},
               {"kernels", kernels},
               {"failures", Json::array()},
               {"slow_ranks", Json::array()}});
  for (const auto& [rank, part, message] : measurement.failures) {
    json["failures"]
        .emplace_back(rank_of(*this, rank))
        .update({{"part", part}, {"message", message}});
  }
  for (const auto& [rank, part, factor] : score::slow_ranks(measurement.parts)) {
    json["slow_ranks"]
        .emplace_back(rank_of(*this, rank))
        .update({{"part", part}, {"factor", factor}});
  }
  json.update(links_json(*this));
  if (baseline) json["baseline"] = baseline_json(*this, *baseline);
  for (const score::PartTimes& part : measurement.parts) {
    Json& entry = json["parts"][std::string(part.name)] = figure_json("rate", rate_of(part));
    entry.update({{"unit", part.unit},
                  {"work", part.work},
                  {"work_in_a_round", part.work_in_a_round},
                  {"seconds", part.seconds}});
  }
  json["provenance"] = provenance;
  return micro::json_text(json) + '\n';
}

}  // namespace fedbench
