#include "suites/micro/bench_baseline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suites/micro/baseline_file.hpp"

namespace fedbench::micro {

BenchBaseline::BenchBaseline(const BenchRequest& request,
                             const std::map<std::string, std::string>& context,
                             std::span<const Entry> entries)
    : tolerance_(request.tolerance) {
  const std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const BaselineFile file(request.baseline, "fedbench bench --benchmark_out=FILE");
  const nlohmann::json& rows = member(file.json(), "benchmarks");
  file.require(rows.is_array(), "has no \"benchmarks\": it is not from `fedbench bench`");
  for (const auto& [key, ours] : context) {
    const nlohmann::json& theirs = member(member(file.json(), "context"), key.c_str());
    if (!theirs.is_string()) continue;
    file.require(theirs == ours, fmt::format("has {}: {}, and this run has {}", key,
                                             theirs.get<std::string>(), ours));
  }
  for (const nlohmann::json& row : rows) {
    if (row.contains("error_message")) continue;
    // A median follows its repetitions, and so replaces them.
    if (row.contains("aggregate_name") && row["aggregate_name"] != "median") continue;
    const nlohmann::json& name = member(row, "run_name");
    const nlohmann::json& unit = member(row, "time_unit");
    file.require(name.is_string() && is_above_zero(member(row, "real_time")) && unit.is_string() &&
                     units.contains(unit.get<std::string>()),
                 R"(has a benchmark that lacks "run_name", "time_unit" or a "real_time" above 0)");
    times_[name.get<std::string>()] =
        row["real_time"].get<double>() * units.at(unit.get<std::string>());
  }
  const auto has_time = [this](const Entry& entry) {
    return times_.contains(entry.name + kNameEnding);
  };
  file.require(std::ranges::any_of(entries, has_time),
               "has a time for none of the selected benchmarks");
}

Json BenchBaseline::judge(const Times& measured) const {
  Json regressions = Json::array();
  std::size_t compared = 0;
  for (const auto& [name, seconds] : measured) {
    const auto before = times_.find(name);
    if (before == times_.end()) continue;
    ++compared;
    if (before->second >= (1 - tolerance_) * seconds) continue;
    regressions.push_back(
        {{"name", name}, {"seconds", seconds}, {"baseline_seconds", before->second}});
  }
  return {{"met", compared > 0 && regressions.empty()},
          {"tolerance", tolerance_},
          {"compared", compared},
          {"only_here", measured.size() - compared},
          {"only_in_baseline", times_.size() - compared},
          {"regressions", regressions}};
}

std::string verdict_text(const Json& verdict) {
  std::string text;
  for (const Json& each : verdict["regressions"]) {
    const auto seconds = each["seconds"].get<double>();
    const auto before = each["baseline_seconds"].get<double>();
    text +=
        fmt::format("Slower: {} takes {:.5g} us, {:.3g} times the baseline's {:.5g} us.\n",
                    each["name"].get<std::string>(), 1e6 * seconds, seconds / before, 1e6 * before);
  }
  const auto count = [&verdict](const char* key) { return verdict[key].get<std::size_t>(); };
  text += fmt::format("{}: {} of {} benchmarks have less than {:.4g}% of the baseline's speed.\n",
                      verdict["met"] == true ? "Meets the baseline" : "FALLS SHORT",
                      verdict["regressions"].size(), count("compared"),
                      100 * (1 - verdict["tolerance"].get<double>()));
  if (count("only_here") + count("only_in_baseline") == 0) return text;
  return text + fmt::format("Not compared: {} timed only here, and {} only in the baseline.\n",
                            count("only_here"), count("only_in_baseline"));
}

}  // namespace fedbench::micro
