#include "cli/table_inputs.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "suites/experiment/tables.hpp"

namespace fedbench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FeatureEncoding, column, kind, level, other_levels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnScaling, fill, mean, deviation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableInputs, features, encoding, scaling, missing,
                                   bounds_as_limits)

TableInputs TableInputs::of(const Record& record) {
  const Table& models = record.table("models");
  if (!models.has("scaling")) return {};
  const Settings settings(record.config);
  const Table& features = record.table(experiment::kFeatures);
  const Table scaling =
      record.table(experiment::kScaling).where({{"scaling", models.integers("scaling").at(0)}});
  TableInputs inputs{.features = features.texts("feature"),
                     .missing = settings.texts("data.missing"),
                     .bounds_as_limits = settings.text("data.bounds") == "limit"};
  for (std::size_t row = 0; row < features.rows(); ++row) {
    inputs.encoding.push_back({features.texts("column")[row], features.texts("kind")[row],
                               features.texts("level")[row], features.texts("other_levels")[row]});
    inputs.scaling.push_back({scaling.reals("fill").at(row), scaling.reals("mean").at(row),
                              scaling.reals("deviation").at(row)});
  }
  return inputs;
}

TableInputs TableInputs::parse(const std::string& json) try {
  auto inputs = nlohmann::json::parse(json).get<TableInputs>();
  if (inputs.encoding.size() == inputs.features.size() &&
      inputs.scaling.size() == inputs.features.size())
    return inputs;
  throw InputError("the model's lists of inputs differ in length");
} catch (const nlohmann::json::exception&) {
  throw InputError("the model's list of inputs is damaged");
}

std::string TableInputs::json() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Table TableInputs::table() const {
  Table rows;
  for (std::size_t i = 0; i < features.size(); ++i) {
    rows.append({{"feature", features[i]},
                 {"column", encoding[i].column},
                 {"kind", encoding[i].kind},
                 {"level", encoding[i].level},
                 {"fill", scaling[i].fill},
                 {"mean", scaling[i].mean},
                 {"deviation", scaling[i].deviation}});
  }
  return rows;
}

}  // namespace fedbench
