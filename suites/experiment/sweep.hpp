// The settings `sweep.KEY`, which list values for KEY, and `METHOD.KEY`, which give one method its
// own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/study.hpp"

namespace fedbench::experiment {

/// Values as text, by key.
using Choice = std::map<std::string, std::string>;

/// "dirichlet_alpha=0.1, clients=5"
std::string text_of(const Choice& choice);

/// One method under one combination of the swept values that have an effect on it.
struct Point {
  Settings settings;  ///< With those values, and with that method alone.
  Choice condition;   ///< Values that are compared: each combination has its own results.
  Choice tuned;       ///< Values that are chosen among, on validation data.
};

/// Call it last, since it declares a sweep for each setting so far.
void declare_sweep(Schema& schema);

/// By condition, then by method. Throws InputError for a bad value, or a sweep that has no effect.
std::vector<Point> expand_sweep(const RunContext& context);

/// Sentences on each method's own settings, and on the swept ones that do not reach it.
std::vector<std::string> sweep_notes(const Settings& settings, std::span<const Point> points);

}  // namespace fedbench::experiment
