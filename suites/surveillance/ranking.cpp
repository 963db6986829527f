// The ResultsWriter's tables that weigh the methods against the physical tests.
#include <algorithm>
#include <cmath>

#include "federation/metrics/statistics.hpp"
#include "suites/surveillance/results_writer.hpp"

namespace fedbench::surveillance {
namespace {

/// What one method's models of one step and repeat scored.
struct Showing {
  std::vector<double> youden;  ///< One for each model: `local` has a model for each client.
  double by_chance = 0;  ///< Two standard errors of a coin's Youden's index on these test patients.
};

/// All contenders over the steps of one environment, in one repeat or in their mean.
struct Field {
  std::vector<Contender> contenders;
  std::vector<std::vector<bool>> unfit;  ///< [contenders, steps]: it is no test there.

  /// The scores from which the best test and the warm-up follow.
  [[nodiscard]] TepScores ranked(double gamma) const {
    TepScores scores = tep_scores(contenders, gamma);
    for (std::size_t index = 0; index < scores.size(); ++index) {
      for (std::size_t step = 0; step < scores[index].size(); ++step) {
        if (unfit[index][step]) scores[index][step] = kUndefined;
      }
    }
    return scores;
  }
};

/// `showings` is [steps, methods, repeats], of which `count` repeats from `first` are taken.
Field field_of(const Options& options, std::span<const Showing> showings, int first, int count) {
  const std::size_t methods = options.methods.size();
  const std::size_t steps = showings.size() / methods / options.repeats;
  Field field{options.physical_tests};
  for (Contender& test : field.contenders) test.youden = std::vector(steps, test.youden.front());
  field.unfit.assign(field.contenders.size(), std::vector<bool>(steps));
  for (std::size_t method = 0; method < methods; ++method) {
    Contender contender{.name = options.methods[method].method,
                        .burden = options.digital,
                        .may_win = is_federated(options.methods[method])};
    std::vector<bool>& unfit = field.unfit.emplace_back();
    for (std::size_t step = 0; step < steps; ++step) {
      const auto repeats =
          showings.subspan((step * methods + method) * options.repeats + first, count);
      std::vector<double> means;
      for (const Showing& repeat : repeats) means.push_back(mean_of(repeat.youden));
      std::erase_if(means, [](double mean) { return std::isnan(mean); });
      contender.youden.push_back(mean_of(means));
      // The mean of the repeats that survived would flatter a method that often fails.
      const double coin = std::ranges::max(repeats, {}, &Showing::by_chance).by_chance;
      unfit.push_back(!options.rank_all &&
                      (std::ssize(means) < count || contender.youden.back() <= coin));
    }
    field.contenders.push_back(std::move(contender));
  }
  return field;
}

}  // namespace

void ResultsWriter::write_tep(std::span<const FederationOutcome> outcomes) {
  const std::size_t per_stage = options_.methods.size() * options_.repeats;
  std::vector<Showing> showings(outbreak_.stages().size() * per_stage);
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Trial& trial = trials_.list[index];
    const BinaryScore& score = outcomes[index].scores.back();
    Showing& showing =
        showings[trial.stage * per_stage +
                 static_cast<std::size_t>(trial.method) * options_.repeats + trial.repeat - 1];
    showing.youden.push_back(score.youden());
    if (!score.diverged())
      showing.by_chance = std::sqrt(1.0 / (score.tp + score.fn) + 1.0 / (score.tn + score.fp));
  }

  for (std::size_t start = 0, steps = 0; start < outbreak_.stages().size(); start += steps) {
    const auto rest = std::span(outbreak_.stages()).subspan(start);
    steps = std::ranges::count(rest, rest[0].environment, &Stage::environment);
    const auto own = std::span(showings).subspan(start * per_stage, steps * per_stage);
    const Field field = field_of(options_, own, 0, options_.repeats);
    const std::vector<Contender>& contenders = field.contenders;
    std::vector<Field> splits;
    for (int repeat = 0; outbreak_.draws() > 1 && repeat < options_.repeats; ++repeat) {
      splits.push_back(field_of(options_, own, repeat, 1));
    }

    for (const double gamma : options_.gammas) {
      const TepScores all = tep_scores(contenders, gamma);
      const TepScores scores = field.ranked(gamma);
      std::vector<TepScores> by_split;
      by_split.reserve(splits.size());
      for (const Field& split : splits) by_split.push_back(split.ranked(gamma));
      // The share of the splits in which a conclusion from their mean holds.
      const auto share = [&](const auto& holds) {
        double held = 0;
        for (std::size_t split = 0; split < splits.size(); ++split) {
          held += holds(splits[split].contenders, by_split[split]) ? 1 : 0;
        }
        return splits.empty() ? Row() : Row{{"share", held / static_cast<double>(splits.size())}};
      };
      for (std::size_t step = 0; step < steps; ++step) {
        const auto row_of = [&, axes = stage_axes(rest[step])](std::size_t index) {
          return axes + Row{{"gamma", gamma},
                            {"method", contenders[index].name},
                            {"youden", contenders[index].youden[step]},
                            {"tep", all[index][step]}};
        };
        for (std::size_t index = 0; index < contenders.size(); ++index) {
          record_.results["tep"].append(row_of(index));
        }
        // A physical test always has a score.
        const std::size_t best = best_contender(contenders, scores, step).value();
        record_.results["best"].append(row_of(best) +
                                       share([&](const auto& others, const TepScores& theirs) {
                                         return best_contender(others, theirs, step) == best;
                                       }));
      }
      const std::size_t physical = options_.physical_tests.size();
      for (std::size_t index = physical; index < contenders.size(); ++index) {
        for (std::size_t rival = 0; rival < physical; ++rival) {
          const std::optional<std::size_t> first = stays_ahead_from(scores[index], scores[rival]);
          const auto holds = [&](const auto& /*contenders*/, const TepScores& theirs) {
            const std::optional<std::size_t> from = stays_ahead_from(theirs[index], theirs[rival]);
            return first ? from && *from <= *first : !from;
          };
          const Stage never{rest[0].environment, -1, -1, -1};
          record_.results["warm_up"].append(stage_axes(first ? rest[*first] : never) +
                                            Row{{"gamma", gamma},
                                                {"method", contenders[index].name},
                                                {"rival", contenders[rival].name}} +
                                            share(holds));
        }
      }
    }
  }
}

}  // namespace fedbench::surveillance
