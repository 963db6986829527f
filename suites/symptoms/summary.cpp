#include "suites/symptoms/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "core/text_table.hpp"
#include "suites/symptoms/options.hpp"

namespace fedbench::symptoms {
namespace {

constexpr std::size_t kRanksShown = 20;
/// The paper's Figures 2 and 3 show this many.
constexpr std::size_t kCommonestShown = 4;

/// The tables of one round. `symptoms` has the corpus once for each row of `federations`, in order.
struct LastRound {
  Table federations;
  Table symptoms;
  const Table& corpus;

  [[nodiscard]] std::span<const double> column(std::string_view name,
                                               std::size_t federation) const {
    return std::span(symptoms.reals(name)).subspan(federation * corpus.rows(), corpus.rows());
  }
  [[nodiscard]] bool diverged(std::size_t federation) const {
    return federations.texts("status")[federation] != "ok";
  }
  [[nodiscard]] double noise(std::size_t federation) const {
    return federations.reals("noise")[federation];
  }
  [[nodiscard]] std::string draw(std::size_t federation) const {
    const std::string& name = federations.texts("draw")[federation];
    const double epsilon = federations.reals("epsilon")[federation];
    return std::isnan(epsilon) ? name : fmt::format("{} 1/{:g}", name, epsilon);
  }
};

std::vector<std::size_t> highest_first(std::span<const double> values) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t row) { return values[row]; });
  return order;
}

std::string overview(const LastRound& last) {
  const std::vector<double>& prevalences = last.corpus.reals("prevalence");
  const std::size_t true_symptoms = prevalences.size() - std::ranges::count(prevalences, 0.0);
  std::vector<std::size_t> commonest = highest_first(prevalences);
  commonest.resize(std::min(kCommonestShown, true_symptoms));

  std::vector<TextRow> rows{
      {"simulation", "draw", "noise", "found", "ideal", "common", "rare", "others", "AUC"}};
  for (const std::size_t row : commonest) rows[0].push_back(last.corpus.texts("symptom")[row]);
  for (std::size_t federation = 0; federation < last.federations.rows(); ++federation) {
    TextRow& cells = rows.emplace_back(TextRow{last.federations.texts("simulation")[federation],
                                               last.draw(federation),
                                               fmt::format("{:g}", last.noise(federation))});
    for (const char* metric : {"found", "found_ideal", "found_common", "found_rare"}) {
      cells.push_back(format_metric(last.federations.reals(metric)[federation]));
    }
    cells.push_back(format_metric(1 - last.federations.reals("specificity")[federation]));
    cells.push_back(format_metric(last.federations.reals("auc")[federation]));
    if (last.diverged(federation)) cells[3] = last.federations.texts("status")[federation];
    for (const std::size_t row : commonest) {
      cells.push_back(format_metric(last.column("score", federation)[row]));
    }
    if (last.symptoms.has("method"))
      cells.insert(cells.begin(), last.federations.texts("method")[federation]);
  }
  if (last.symptoms.has("method")) rows[0].insert(rows[0].begin(), "method");
  return fmt::format(
      "\nAfter round {}. Found is the share of the {} true symptoms that score above 0.5 (the "
      "paper's accuracy);\nthen the same for ideal scores, for symptoms above and below 10% "
      "prevalence, and for the corpus's other phrases;\nthen the commonest symptoms' scores.\n{}",
      last.federations.integers("round").front(), true_symptoms,
      align_columns(rows, last.symptoms.has("method") ? 3 : 2));
}

std::string ranking(const LastRound& last, std::size_t federation) {
  const std::span<const double> scores = last.column("score", federation);
  std::vector<TextRow> rows{{"rank", "symptom", "score", "ideal", "prevalence"}};
  std::size_t passed = 0;
  for (const std::size_t row : highest_first(scores)) {
    const double prevalence = last.corpus.reals("prevalence")[row];
    if (++passed > kRanksShown && prevalence == 0) continue;
    const auto rank = 1 + std::ranges::count_if(scores, [&](double x) { return x > scores[row]; });
    rows.push_back({fmt::format("{:4}", rank), last.corpus.texts("symptom")[row],
                    format_metric(scores[row]),
                    format_metric(last.column("ideal", federation)[row]),
                    prevalence > 0 ? format_metric(prevalence) : "-"});
  }
  return fmt::format(
      "\nSimulation {}, noise {:g}, draw {}{}: the first of {} symptoms, and every true one\n{}",
      last.federations.texts("simulation")[federation], last.noise(federation),
      last.draw(federation),
      last.symptoms.has("method") ? ", " + last.federations.texts("method")[federation] : "",
      scores.size(), align_columns(rows, 2));
}

/// The simulation's federation with the study's own draw that is nearest the usual noise.
std::optional<std::size_t> federation_to_rank(const LastRound& last,
                                              const std::string& simulation) {
  const auto distance = [&](std::size_t row) { return std::abs(last.noise(row) - kUsualNoise); };
  std::optional<std::size_t> best;
  for (std::size_t row = 0; row < last.federations.rows(); ++row) {
    if (last.federations.texts("simulation")[row] != simulation) continue;
    if (last.draw(row) != last.draw(0) || last.diverged(row)) continue;
    if (!best || distance(row) < distance(*best)) best = row;
  }
  return best;
}

}  // namespace

std::string summarise(const Record& record) {
  const Table& rounds = record.table("rounds");
  if (rounds.rows() == 0) return "No round has finished.\n";
  const Row round{{"round", rounds.integers("round").back()}};
  const LastRound last{.federations = rounds.where(round),
                       .symptoms = record.table("symptoms").where(round),
                       .corpus = record.table("corpus")};
  if (last.symptoms.rows() != last.federations.rows() * last.corpus.rows()) {
    throw InputError("the record's tables \"symptoms\" and \"corpus\" do not match");
  }
  std::string text = overview(last);
  for (const std::string& simulation : distinct(last.federations.texts("simulation"))) {
    if (const auto federation = federation_to_rank(last, simulation)) {
      text += ranking(last, *federation);
    }
  }
  return text;
}

}  // namespace fedbench::symptoms
