#include "cli/score_baseline.hpp"

#include <fmt/format.h>

#include "suites/micro/baseline_file.hpp"
#include "suites/score/workload.hpp"

namespace fedbench {

score::Baseline read_baseline(const std::filesystem::path& path, double tolerance) {
  using micro::is_above_zero, micro::member;
  const micro::BaselineFile file(path, "fedbench score --json");
  const nlohmann::json& json = file.json();
  const score::Workload workload = score::frozen_workload(false);
  file.require(is_above_zero(member(json, "score")), "has no \"score\" that is a number above 0");
  file.require(!json.contains("valid") || json["valid"] == true, "is not of a VALID run");
  file.require(!json.contains("version") || json["version"] == workload.version ||
                   json["version"] == workload.extends,
               fmt::format("is of another workload than version {}: make a new one with this "
                           "release",
                           workload.version));

  score::Baseline baseline{.score = json["score"].get<double>(), .tolerance = tolerance};
  if (member(json, "machine").is_string()) baseline.machine = json["machine"].get<std::string>();
  if (json.contains("ranks")) {
    file.require(is_above_zero(json["ranks"]), "has \"ranks\" that is not a number above 0");
    baseline.ranks = json["ranks"].get<double>();
  }
  if (!json.contains("parts")) return baseline;
  file.require(json["parts"].is_object(), "has \"parts\" that is not an object");
  for (const auto& [name, part] : json["parts"].items()) {
    file.require(is_above_zero(member(part, "rate")),
                 fmt::format(R"(has a part "{}" with no "rate" that is a number above 0)", name));
    baseline.rates[name] = part["rate"].get<double>();
  }
  return baseline;
}

}  // namespace fedbench
