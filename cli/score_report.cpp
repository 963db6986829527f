#include "cli/score_report.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "core/text_table.hpp"
#include "record/build_info.hpp"
#include "suites/score/workload.hpp"

namespace fedbench {
namespace {

using Json = nlohmann::ordered_json;

/// The times of 30,000 ranks fit.
constexpr std::size_t kLargestBaseline = std::size_t{16} << 20;
constexpr std::size_t kMaxFailuresShown = 20;

std::string_view workload_version() { return score::frozen_workload(false).version; }

std::string machine_of(const ScoreReport& report) {
  return fmt::format("device {}, ranks {}, copies on each {}", report.device, report.ranks.rows(),
                     report.measurement.copies);
}

std::string rank_name(const Table& ranks, int rank) {
  const std::string& uuid = ranks.texts("device_uuid")[rank];
  return fmt::format("rank {} on {}, {}, {}", rank, ranks.texts("host")[rank],
                     ranks.texts("device")[rank],
                     uuid.empty() ? "CPUs " + ranks.texts("affinity")[rank] : uuid);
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

std::string baseline_text(const ScoreReport& report, const Baseline& baseline) {
  std::string text =
      fmt::format("{}: the score is {:.4g}% of the baseline's {:.6g}, and {:.4g}% is needed.\n",
                  report.meets_baseline() ? "Meets the baseline" : "FALLS SHORT",
                  100 * score::score_of(report.measurement.parts).median / baseline.score,
                  baseline.score, 100 * (1 - baseline.tolerance));
  if (baseline.machine.empty() || baseline.machine == machine_of(report)) return text;
  return text + fmt::format("The baseline had another layout: {}.\n", baseline.machine);
}

Json figure_json(const char* name, const score::Figure& figure) {
  return {{name, figure.median},
          {"least", figure.least},
          {"most", figure.most},
          {"spread", figure.spread()}};
}

Json rank_json(const Table& ranks, int rank) {
  Json object{{"rank", rank}};
  for (const char* column : {"host", "device", "device_uuid", "affinity"}) {
    object[column] = ranks.texts(column)[rank];
  }
  return object;
}

}  // namespace

Baseline read_baseline(const std::filesystem::path& file, double tolerance) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    throw InputError("the baseline {} {}", file.string(), otherwise);
  };
  std::string text(kLargestBaseline + 1, '\0');
  std::ifstream input(file, std::ios::binary);
  const bool readable = input && !input.read(text.data(), std::ssize(text)).bad();
  require(readable, fmt::format("cannot be read: {}", std::strerror(errno)));
  text.resize(input.gcount());
  require(text.size() <= kLargestBaseline, "is over 16 MiB, too large for a score");

  // Only the top level is kept, so that no nesting can exhaust the stack.
  const auto top_level = [](int depth, Json::parse_event_t, const Json&) { return depth < 2; };
  Json json = Json::parse(text, top_level, false);
  require(json.is_object(), "is not a JSON object: make one with `fedbench score --json`");
  require(
      json["score"].is_number() && std::isnormal(json["score"].get<double>()) && json["score"] > 0,
      "has no \"score\" that is a number above 0");
  require(!json.contains("valid") || json["valid"] == true, "is not of a VALID run");
  require(!json.contains("version") || json["version"] == workload_version(),
          fmt::format("is of another workload than version {}: make a new one with this release",
                      workload_version()));
  return {json["score"].get<double>(), tolerance,
          json["machine"].is_string() ? json["machine"].get<std::string>() : ""};
}

bool ScoreReport::meets_baseline() const {
  return !baseline || (valid() && score::score_of(measurement.parts).median >=
                                      (1 - baseline->tolerance) * baseline->score);
}

std::string ScoreReport::text() const {
  std::string text =
      fmt::format("Workload version {}: {}.\nRank 0 has {}. Collectives: {}.\n", workload_version(),
                  machine_of(*this), ranks.texts("device").front(), measurement.collectives);
  for (const auto& [op, name] : kernels) text += fmt::format("kernel.{} is {}.\n", op, name);
  text += fmt::format("\n{}\n{}\n", figure_table(measurement.parts), valid() ? "VALID" : "INVALID");
  const std::span failures(measurement.failures);
  for (const auto& failure : failures.first(std::min(failures.size(), kMaxFailuresShown))) {
    text += fmt::format("  {}: {}: {}\n", rank_name(ranks, failure.rank), failure.part,
                        failure.message);
  }
  if (failures.size() > kMaxFailuresShown) {
    text += fmt::format("  and {} more\n", failures.size() - kMaxFailuresShown);
  }
  const std::vector<score::SlowRank> slow = score::slow_ranks(measurement.parts);
  if (slow.empty() && ranks.rows() > 1) text += "No rank is slow.\n";
  for (const auto& [rank, part, factor] : slow) {
    text += fmt::format("Slow: {}: its fastest pass of {} took {:.2f} times the usual time.\n",
                        rank_name(ranks, rank), part, factor);
  }
  if (baseline && valid()) text += baseline_text(*this, *baseline);
  return printable(text);
}

std::string ScoreReport::json() const {
  Json json = figure_json("score", score::score_of(measurement.parts));
  json.update({{"valid", valid()},
               {"version", workload_version()},
               {"commit", build_info().commit},
               {"machine", machine_of(*this)},
               {"device", device},
               {"device_model", ranks.texts("device").front()},
               {"ranks", ranks.rows()},
               {"copies", measurement.copies},
               {"collectives", measurement.collectives},
               {"kernels", kernels},
               {"failures", Json::array()},
               {"slow_ranks", Json::array()}});
  for (const auto& [rank, part, message] : measurement.failures) {
    json["failures"]
        .emplace_back(rank_json(ranks, rank))
        .update({{"part", part}, {"message", message}});
  }
  for (const auto& [rank, part, factor] : score::slow_ranks(measurement.parts)) {
    json["slow_ranks"]
        .emplace_back(rank_json(ranks, rank))
        .update({{"part", part}, {"factor", factor}});
  }
  if (baseline) {
    json["baseline"] = {
        {"score", baseline->score}, {"tolerance", baseline->tolerance}, {"met", meets_baseline()}};
  }
  for (const score::PartTimes& part : measurement.parts) {
    Json& entry = json["parts"][std::string(part.name)] = figure_json("rate", rate_of(part));
    entry.update({{"unit", part.unit},
                  {"work", part.work},
                  {"work_in_a_round", part.work_in_a_round},
                  {"seconds", part.seconds}});
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace fedbench
