#include "suites/symptoms/survey.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace fedbench::symptoms {
namespace {

/// A key's words one by one, four from each call of the generator.
class WordSequence {
 public:
  explicit WordSequence(RandomKey key) : key_(key) {}

  std::uint32_t next() {
    if (taken_ % 4 == 0) words_ = key_.words(taken_ / 4);
    return words_[taken_++ % 4];
  }

 private:
  RandomKey key_;
  RandomWords words_{};
  std::uint64_t taken_ = 0;
};

std::uint64_t word_bound(double chance) { return std::llround(chance * 0x1p32); }

}  // namespace

std::string_view name_of(Draw draw) {
  constexpr std::array kNames{"uniform", "normal", "laplace"};
  return kNames.at(static_cast<std::size_t>(draw));
}

double Reporting::chance_below(double threshold) const {
  if (draw == Draw::normal) return std::erfc(-threshold / std::numbers::sqrt2) / 2;
  if (draw == Draw::laplace) return 1 - std::exp(-epsilon * threshold) / 2;
  return threshold;
}

Survey::Survey(const Corpus& corpus, const Simulation& simulation, const Reporting& reporting,
               RandomKey key)
    : simulation_(simulation),
      corpus_size_(corpus.size()),
      size_key_(key.with("people")),
      answer_key_(key.with("answers")),
      pick_key_(key.with("picks")) {
  const double noisy = reporting.chance_below(reporting.noise);
  for (const Corpus::Cause& cause : corpus.table) {
    const double truthful = reporting.chance_below(cause.probability);
    questions_.push_back({.truthful = word_bound(truthful),
                          .any = word_bound(truthful + (1 - truthful) * noisy),
                          .row = cause.row});
  }
}

int Survey::people(std::int64_t client) const {
  const int sizes = simulation_.most_people - simulation_.least_people + 1;
  return simulation_.least_people + static_cast<int>(size_key_.below(sizes, client));
}

/// Calls `answer(question, word)` for each of the client's people and each symptom of the table.
template <class Answer>
void Survey::ask(std::int64_t client, const Answer& answer) const {
  WordSequence words(answer_key_.with(client));
  for (int person = people(client); person > 0; --person) {
    for (const Question& question : questions_) answer(question, words.next());
  }
}

std::int32_t Survey::examples(std::int64_t client) const {
  std::int32_t reports = 0;
  ask(client, [&reports](const Question& question, std::uint32_t word) {
    reports += static_cast<std::int32_t>(word < question.any);
  });
  return 2 * reports;
}

void Survey::append_examples(std::int64_t client, std::vector<std::int32_t>& list) const {
  WordSequence picks(pick_key_.with(client));
  const auto pick = [&] { return static_cast<std::int32_t>(picks.next() * corpus_size_ >> 32); };
  ask(client, [&](const Question& question, std::uint32_t word) {
    if (word >= question.any) return;
    list.push_back(2 * (word < question.truthful ? question.row : pick()) + 1);
    list.push_back(2 * pick());
  });
}

/// A person gives two examples for each question that they answer.
Survey::Size Survey::expected_size() const {
  double mean = 0;
  double variance = 0;
  for (const Question& question : questions_) {
    const double any = static_cast<double>(question.any) * 0x1p-32;
    mean += 2 * any;
    variance += 4 * any * (1 - any);
  }
  const double most = simulation_.most_people;
  const double people = (simulation_.least_people + most) / 2;
  const double sizes = most - simulation_.least_people + 1;
  return {people * mean, people * variance + (sizes * sizes - 1) / 12 * mean * mean,
          most * mean + 6 * std::sqrt(most * variance)};
}

std::vector<double> ideal_scores(const Corpus& corpus, const Reporting& reporting) {
  std::vector<double> reports(corpus.size());
  double random_reports = 0;
  for (const Corpus::Cause& cause : corpus.table) {
    const double truthful = reporting.chance_below(cause.probability);
    reports[cause.row] += truthful;
    random_reports += (1 - truthful) * reporting.chance_below(reporting.noise);
  }
  for (double& expected : reports) expected += random_reports / corpus.size();
  const double negatives = std::accumulate(reports.begin(), reports.end(), 0.0) / corpus.size();
  for (double& score : reports) score /= score + negatives;
  return reports;
}

}  // namespace fedbench::symptoms
