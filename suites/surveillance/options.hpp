// The surveillance study's settings, checked.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings.hpp"
#include "datasets/tables/cohort.hpp"
#include "federation/simulation/batch.hpp"
#include "suites/surveillance/tep.hpp"

namespace fedbench::surveillance {

inline constexpr std::string_view kLocal = "local";
inline constexpr std::string_view kCentral = "central";
inline constexpr int kMaxClients = 10'000;

struct Partition {
  std::string name;             ///< "iid", or alpha in its shortest spelling.
  std::optional<double> alpha;  ///< Dirichlet's.
};

inline bool is_federated(const Protocol& protocol) {
  return protocol.method != kLocal && protocol.method != kCentral;
}

/// Which steps of an environment are run.
struct StepChoice {
  bool all = false;
  bool last = false;
  std::vector<int> numbers;

  [[nodiscard]] bool has(int step, int last_step) const;
};

struct Options {
  ReadingOptions reading;
  double test_fraction;
  int synthetic_patients;

  std::vector<int> clients;
  std::vector<Partition> partitions;
  int first_patients;
  int step_patients;
  StepChoice steps;

  std::vector<Protocol> methods;
  int repeats;
  bool redraw_split;  ///< Whether each repeat after the first draws its own split.
  int rounds;
  std::optional<float> threshold;  ///< See PackedPlan::threshold.

  std::vector<double> gammas;  ///< Ascending.
  /// Each has the one Youden's index that holds at every step.
  std::vector<Contender> physical_tests;
  Burden digital;
  bool has_rivals;  ///< Whether the physical tests are for the data's disease.
  bool rank_all;
};

void declare_settings(Schema& schema);

Options read_options(const Settings& settings, bool synthetic);

}  // namespace fedbench::surveillance
