// Every symptom that anyone can report, as a row of features.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "datasets/reading.hpp"
#include "datasets/text/symptom_lists.hpp"
#include "datasets/text/word_vectors.hpp"

namespace fedbench {
class World;
}

namespace fedbench::symptoms {

struct Corpus {
  /// A line of the prevalence table.
  struct Cause {
    std::int32_t row;
    double probability;
  };

  std::vector<std::string> names;  ///< Sorted by their words, whatever the lists' order.
  std::int64_t dimension = 0;
  std::vector<float> features;  ///< [size(), dimension]
  std::vector<Cause> table;
  std::vector<std::string> left_out;     ///< Phrases with no known word.
  std::vector<std::string> merged;       ///< Phrases with the known words of another,
  std::vector<std::string> merged_into;  ///< and that other.

  [[nodiscard]] int size() const { return static_cast<int>(names.size()); }
  /// Each row's prevalence. A true symptom's is above 0.
  [[nodiscard]] std::vector<double> prevalences() const;
  [[nodiscard]] std::string checksum() const;

  void serialize(auto& archive) {
    archive(names, dimension, features, table, left_out, merged, merged_into);
  }
};

/// Throws InputError if no true symptom has a known word.
Corpus build_corpus(std::span<const Prevalence> table, std::span<const std::string> phrases,
                    const WordVectors& vectors);

/// An empty path stands for what is built in.
struct CorpusFiles {
  std::filesystem::path vectors;
  std::filesystem::path prevalence;
  std::filesystem::path phrases;
  ReadingOptions reading;  ///< How to read the two lists.
};

/// Rank 0 reads the files, and every rank gets the corpus.
Corpus load_corpus(const CorpusFiles& files, const World& world);

}  // namespace fedbench::symptoms
