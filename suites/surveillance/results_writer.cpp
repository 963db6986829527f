#include "suites/surveillance/results_writer.hpp"

#include <algorithm>
#include <cmath>

#include "federation/metrics/statistics.hpp"
#include "models/mlp.hpp"
#include "mpi/placement.hpp"
#include "suites/usage.hpp"

namespace fedbench::surveillance {

Row ResultsWriter::environment_axes(int environment) const {
  const Environment& own = outbreak_.environments()[environment];
  return {{"clients", own.shares.size()}, {"partition", own.partition}};
}

Row ResultsWriter::stage_axes(const Stage& stage) const {
  return environment_axes(stage.environment) +
         Row{{"step", stage.step}, {"per_client", stage.per_client}, {"patients", stage.patients}};
}

void ResultsWriter::write_setting() {
  const Cohort& cohort = outbreak_.cohort();
  const auto repeat_of = [this](int draw) {
    return options_.redraw_split ? Row{{"repeat", draw + 1}} : Row();
  };
  Table& patients = record_.results["patients"];
  for (int index = 0; index < std::ssize(outbreak_.environments()) * outbreak_.draws(); ++index) {
    const int environment = index / outbreak_.draws();
    const int draw = index % outbreak_.draws();
    const Row axes = environment_axes(environment) + repeat_of(draw);
    const auto add = [&](int patient, int client, int step) {
      patients.append(axes + Row{{"patient", outbreak_.drawn(draw, patient)},
                                 {"client", client},
                                 {"step", step}});
    };
    for (const int patient : outbreak_.test()) add(patient, kServer, -1);
    const std::vector<SampleIndices>& shares = outbreak_.environments()[environment].shares;
    for (int client = 0; client < std::ssize(shares); ++client) {
      for (int place = 0; place < std::ssize(shares[client]); ++place) {
        add(shares[client][place], client, outbreak_.step_of(place));
      }
    }
  }
  for (const Stage& stage : outbreak_.stages()) {
    const Row axes = stage_axes(stage);
    int client = 0;
    for (const auto& holding : outbreak_.holdings(stage)) {
      const auto positives =
          std::ranges::count_if(holding, [&](int patient) { return cohort.labels[patient] == 1; });
      record_.results["clients"].append(
          axes + Row{{"client", client++}, {"n", holding.size()}, {"positives", positives}});
    }
    for (int draw = 0; draw < outbreak_.draws(); ++draw) {
      auto feature = cohort.features.begin();
      for (const auto& [fill, mean, deviation] : outbreak_.scaling(stage, draw)) {
        record_.results["scaling"].append(
            axes + repeat_of(draw) +
            Row{{"feature", *feature++}, {"fill", fill}, {"mean", mean}, {"deviation", deviation}});
      }
    }
  }
}

/// A column at a time: there are too many rows to append each by its names.
std::vector<Column> ResultsWriter::evaluation_columns(
    std::span<const Evaluation> rows, std::span<const FederationOutcome> outcomes) const {
  enum : std::uint8_t { kMethod, kPartition };
  std::array<std::vector<std::string>, 2> texts;
  constexpr std::array kIntegers{"clients", "step",  "per_client", "patients",
                                 "repeat",  "round", "client"};
  std::array<std::vector<std::int64_t>, kIntegers.size()> integers;
  std::vector<BinaryScore> scores;
  for (auto& column : texts) column.reserve(rows.size());
  for (auto& column : integers) column.reserve(rows.size());
  for (const auto [index, round] : rows) {
    const Trial& trial = trials_.list[index];
    const Stage& stage = outbreak_.stages()[trial.stage];
    const Environment& environment = outbreak_.environments()[stage.environment];
    const Protocol& method = options_.methods[trial.method];
    texts[kMethod].push_back(method.method);
    texts[kPartition].push_back(environment.partition);
    const std::array cells{static_cast<int>(environment.shares.size()),
                           stage.step,
                           stage.per_client,
                           stage.patients,
                           trial.repeat,
                           round,
                           trial.client};
    for (std::size_t column = 0; column < cells.size(); ++column) {
      integers[column].push_back(cells[column]);
    }
    const auto& by_round = outcomes[index].scores;
    scores.push_back(is_federated(method) ? by_round[round - 1] : by_round.back());
  }
  std::vector<Column> columns;
  columns.push_back({"method", std::move(texts[kMethod])});
  columns.push_back({"model", std::vector(rows.size(), describe(trials_.plan.mlp.shape))});
  columns.push_back({"partition", std::move(texts[kPartition])});
  for (std::size_t column = 0; column < kIntegers.size(); ++column) {
    columns.push_back({kIntegers[column], std::move(integers[column])});
  }
  columns.push_back({"split", std::vector<std::string>(rows.size(), "test")});
  std::ranges::move(binary_metric_columns(scores), std::back_inserter(columns));
  if (options_.methods.front().system.has_clock) {
    Table clock;
    for (const auto [index, round] : rows) {
      const std::vector<Usage>& usage = outcomes[index].usage;
      clock.append(clock_columns(usage.empty() ? Usage{kUndefined, -1, -1} : usage[round - 1]));
    }
    std::ranges::copy(clock.columns(), std::back_inserter(columns));
  }
  if (!options_.threshold) {
    std::vector<double> thresholds(scores.size());
    std::ranges::transform(scores, thresholds.begin(), &BinaryScore::threshold);
    columns.push_back({"threshold", std::move(thresholds)});
  }
  return columns;
}

void ResultsWriter::write_scores(std::span<const FederationOutcome> outcomes) {
  // A checkpoint adds the rows that are new. The finished record has them all in the trials' order.
  if (written_.empty() || std::ranges::all_of(outcomes, &FederationOutcome::finished)) {
    written_.assign(outcomes.size(), false);
    for (const char* name : {"rounds", "final"}) record_.results[name].clear();
  }
  std::vector<Evaluation> rounds;
  std::vector<Evaluation> last;
  std::vector<std::int64_t> client_steps;
  for (int index = 0; index < std::ssize(outcomes); ++index) {
    if (!outcomes[index].finished() || written_[index]) continue;
    written_[index] = true;
    const Trial& trial = trials_.list[index];
    // A baseline is measured once, when it has had the epochs of all the rounds.
    const int first = is_federated(options_.methods[trial.method]) ? 1 : options_.rounds;
    for (int round = first; round <= options_.rounds && trial.client == kServer; ++round) {
      rounds.push_back({index, round});
    }
    last.push_back({index, options_.rounds});
    client_steps.push_back(outcomes[index].client_steps);
  }
  const auto add = [this](const char* name, Table rows) {
    Table& table = record_.results[name];
    if (table.rows() > 0) return table.append_rows(rows);
    table = std::move(rows);
  };
  if (!rounds.empty()) add("rounds", Table(evaluation_columns(rounds, outcomes)));
  std::vector<Column> columns = evaluation_columns(last, outcomes);
  columns.push_back({"client_steps", std::move(client_steps)});
  add("final", Table(std::move(columns)));
  write_youden(outcomes);
}

void ResultsWriter::write_youden(std::span<const FederationOutcome> outcomes) {
  Table& table = record_.results["youden"] = {};
  for (std::size_t next = 0; next < outcomes.size();) {
    const Trial& first = trials_.list[next];
    std::vector<std::vector<double>> clients(options_.repeats);
    bool finished = true;
    for (; next < outcomes.size() && trials_.list[next].stage == first.stage &&
           trials_.list[next].method == first.method;
         ++next) {
      finished = finished && outcomes[next].finished();
      if (!finished) continue;
      clients[trials_.list[next].repeat - 1].push_back(outcomes[next].scores.back().youden());
    }
    if (!finished) continue;
    std::vector<double> repeats(clients.size());
    std::ranges::transform(clients, repeats.begin(), mean_of);
    const std::size_t diverged = std::erase_if(repeats, [](double x) { return std::isnan(x); });
    table.append(stage_axes(outbreak_.stages()[first.stage]) +
                 Row{{"method", options_.methods[first.method].method},
                     {"mean", mean_of(repeats)},
                     {"deviation", deviation_of(repeats)},
                     {"repeats", repeats.size()},
                     {"diverged", diverged}});
  }
}

void ResultsWriter::write_weights(std::span<const FederationOutcome> outcomes,
                                  const WeightStore& store) {
  const MlpShape& shape = trials_.plan.mlp.shape;
  const std::vector<float> layout(shape.size());
  std::vector<NamedTensor> tensors = mlp_tensors(shape, layout);
  std::vector<std::vector<float>> stacks(tensors.size());
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    NamedTensor& tensor = tensors[index];
    const std::ptrdiff_t offset = tensor.values.data() - layout.data();
    for (const FederationOutcome& outcome : outcomes) {
      const auto first = outcome.weights.begin() + offset;
      stacks[index].insert(stacks[index].end(), first, first + std::ssize(tensor.values));
    }
    tensor.shape.insert(tensor.shape.begin(), std::ssize(outcomes));
    tensor.values = stacks[index];
  }
  record_.results["weights"].append({{"model", describe(shape)},
                                     {"models", outcomes.size()},
                                     {"sha256", store.put(write_safetensors(tensors))}});
}

}  // namespace fedbench::surveillance
