// All that turns a new table's rows into the inputs of a model that was trained on a table.
#pragma once

#include <string>
#include <vector>

#include "datasets/tables/encoding.hpp"
#include "datasets/tables/pooled_scaling.hpp"
#include "record/record.hpp"

namespace fedbench {

/// It has no features for a model of images.
struct TableInputs {
  std::vector<std::string> features;
  std::vector<FeatureEncoding> encoding;  ///< [features]
  std::vector<ColumnScaling> scaling;     ///< [features]
  std::vector<std::string> missing;       ///< The run's data.missing.
  bool bounds_as_limits = false;

  /// Those of the record's first final model.
  static TableInputs of(const Record& record);
  /// Throws InputError for text that `json` cannot give.
  static TableInputs parse(const std::string& json);
  [[nodiscard]] std::string json() const;
  /// A row for each feature.
  [[nodiscard]] Table table() const;
};

}  // namespace fedbench
