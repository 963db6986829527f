// The paper's Algorithm 1, by which people report symptoms, and the scores that it implies.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "federation/clients/client_source.hpp"
#include "kernels/random.hpp"
#include "suites/symptoms/corpus.hpp"

namespace fedbench::symptoms {

/// A row of the paper's Table 1.
struct Simulation {
  std::string name;
  std::int64_t clients;
  int least_people;  ///< The fewest people at one client.
  int most_people;
};

/// The distribution of the number that Algorithm 1 compares with a probability.
enum class Draw : std::uint8_t { uniform, normal, laplace };
std::string_view name_of(Draw draw);

struct Reporting {
  double noise;
  Draw draw;
  double epsilon;  ///< The Laplace draw's scale is its inverse. 0 for the other draws.

  /// The chance that a draw falls below `threshold`, which is in [0, 1].
  [[nodiscard]] double chance_below(double threshold) const;
  bool operator==(const Reporting&) const = default;
};

/// A client's examples are its people's reports, labelled 1, and as many uniform draws from the
/// corpus, labelled 0. They are the same in every round.
class Survey final : public GeneratedClients {
 public:
  /// Surveys with one key have the same people, who draw the same numbers.
  Survey(const Corpus& corpus, const Simulation& simulation, const Reporting& reporting,
         RandomKey key);

  [[nodiscard]] std::int64_t clients() const override { return simulation_.clients; }
  [[nodiscard]] std::int32_t examples(std::int64_t client) const override;
  void append_examples(std::int64_t client, std::vector<std::int32_t>& list) const override;
  [[nodiscard]] Size expected_size() const override;
  [[nodiscard]] int people(std::int64_t client) const;

 private:
  /// Both of Algorithm 1's comparisons for one symptom, as bounds on one 32-bit random word.
  struct Question {
    std::uint64_t truthful;  ///< A word below this reports the symptom.
    std::uint64_t any;       ///< Any other word below this reports a random symptom.
    std::int32_t row;
  };

  template <class Answer>
  void ask(std::int64_t client, const Answer& answer) const;

  Simulation simulation_;
  std::uint64_t corpus_size_;
  std::vector<Question> questions_;
  RandomKey size_key_;
  RandomKey answer_key_;
  RandomKey pick_key_;
};

/// For each row of the corpus, the score that minimises the expected loss: its expected reports q,
/// over q plus its expected negatives.
std::vector<double> ideal_scores(const Corpus& corpus, const Reporting& reporting);

}  // namespace fedbench::symptoms
