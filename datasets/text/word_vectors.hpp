// Words as vectors: from a GloVe or word2vec text file, or made up from their spelling.
#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

using Vocabulary = std::set<std::string, std::less<>>;

struct WordVectors {
  std::size_t dimension = 0;
  std::map<std::string, std::vector<float>, std::less<>> words;
  std::size_t words_in_file = 0;  ///< Counts the words that were not needed too.
};

/// The runs of letters and digits, in lower case: "Nausea/Vomiting" is two words.
std::vector<std::string> words_of(std::string_view phrase);

/// Keeps only the `needed` words, which are in lower case. A word that the file has only with
/// capitals takes the first such entry. Throws an InputError with the line, but with no file name.
WordVectors read_word_vectors(std::istream& input, const Vocabulary& needed);

/// 50 values for each word, from its character n-grams: words are alike if their spelling is.
WordVectors hashed_word_vectors(const Vocabulary& needed);

}  // namespace fedbench
