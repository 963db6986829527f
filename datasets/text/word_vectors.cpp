#include "datasets/text/word_vectors.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.hpp"
#include "kernels/random.hpp"

namespace fedbench {
namespace {

/// The bytes of the space or punctuation mark that `text` starts with, or 0. Word processors put
/// no-break spaces, dashes and curly quotes (U+2000 to U+203F) in place of ASCII's.
std::size_t word_break_at(std::string_view text) {
  if (text.starts_with("\u00A0")) return 2;
  if (text.starts_with("\xE2\x80")) return std::min<std::size_t>(3, text.size());
  const auto first = static_cast<unsigned char>(text.front());
  return first < 128 && std::isalnum(first) == 0 ? 1 : 0;
}

}  // namespace

std::vector<std::string> words_of(std::string_view phrase) {
  std::vector<std::string> words;
  while (!phrase.empty()) {
    std::size_t length = 0;
    while (length < phrase.size() && word_break_at(phrase.substr(length)) == 0) ++length;
    if (length > 0) words.push_back(lower_case(phrase.substr(0, length)));
    phrase.remove_prefix(length > 0 ? length : word_break_at(phrase));
  }
  return words;
}

WordVectors hashed_word_vectors(const Vocabulary& needed) {
  constexpr std::size_t kShortestGram = 3;
  constexpr std::size_t kLongestGram = 5;
  // Uniform values of this range have the standard deviation of 50-dimensional GloVe, about 0.7.
  constexpr float kRange = 2.4F;
  WordVectors vectors{.dimension = 50};
  for (const std::string& word : needed) {
    const std::string marked = '<' + word + '>';
    std::vector<float> sum(vectors.dimension);
    float grams = 0;
    for (std::size_t length = kShortestGram; length <= kLongestGram; ++length) {
      for (std::size_t first = 0; first + length <= marked.size(); ++first, ++grams) {
        const RandomKey key = RandomKey{}.with(std::string_view(marked).substr(first, length));
        for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += key.uniform(i) - 0.5F;
      }
    }
    for (float& value : sum) value *= kRange / std::sqrt(grams);
    vectors.words.emplace(word, std::move(sum));
  }
  return vectors;
}

}  // namespace fedbench
