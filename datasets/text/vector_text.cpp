// GloVe's text format: a word and its numbers on each line. word2vec's and fastText's is the same
// under a first line of two counts. The file is streamed, since it may hold gigabytes.

#include <algorithm>
#include <cmath>
#include <istream>
#include <memory>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/text/word_vectors.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kLongestVectorLine = std::size_t{1} << 20;
/// The most values that the longest line can hold, at a digit and a space for each.
constexpr std::size_t kLargestDimension = kLongestVectorLine / 2 - 1;
constexpr std::size_t kMaxAnnouncedWords = 1'000'000'000;
/// Far above any embedding's values, and far below where float32 products overflow.
constexpr double kLargestVectorValue = 1e6;

bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }

std::size_t count_fields(std::string_view line) {
  std::size_t fields = 0;
  bool after_blank = true;
  for (const char letter : line) {
    const bool blank = is_blank(letter);
    fields += static_cast<std::size_t>(after_blank && !blank);
    after_blank = blank;
  }
  return fields;
}

/// Removes the first field from `line`.
std::string_view take_field(std::string_view& line) {
  const auto* const begin = std::ranges::find_if_not(line, is_blank);
  const auto* const end = std::find_if(begin, line.end(), is_blank);
  line = {end, line.end()};
  return {begin, end};
}

/// The dimension in word2vec's header, "WORDS DIMENSION", or nothing if `line` is not one.
std::optional<std::size_t> announced_dimension(std::string_view line) {
  if (count_fields(line) != 2) return std::nullopt;
  const auto count = [&line] {
    const double number = parse_number(take_field(line)).value_or(0);
    return number >= 1 && std::trunc(number) == number ? number : 0;
  };
  // The word count is not compared with the file, which is often the head of a longer one.
  const double words = count();
  const double dimension = count();
  if (words == 0 || dimension == 0) return std::nullopt;
  if (words > kMaxAnnouncedWords || dimension > kLargestDimension) {
    throw InputError("it announces {} words of {} values; the limits are {} and {}", words,
                     dimension, kMaxAnnouncedWords, kLargestDimension);
  }
  return static_cast<std::size_t>(dimension);
}

class VectorCollector {
 public:
  explicit VectorCollector(const Vocabulary& needed) : needed_(needed) {}

  void add_line(std::string_view line) {
    const std::size_t fields = count_fields(line);
    if (fields == 0) return;
    if (vectors_.dimension == 0 && learn_dimension(line, fields)) return;
    // A few published files have a word that is a space, or has spaces in it.
    if (fields == vectors_.dimension && is_blank(line.front())) return;
    const std::string_view word = take_field(line);
    if (fields > vectors_.dimension + 1 && !parse_number(take_field(line))) return;
    if (fields != vectors_.dimension + 1) {
      throw InputError(
          "\"{:.40}\" has {} values, not the {} of the first line: is the file cut "
          "short, or binary?",
          word, fields - 1, vectors_.dimension);
    }
    ++vectors_.words_in_file;
    std::string lowered = lower_case(word);
    if (!needed_.contains(lowered) || exact_.contains(lowered)) return;
    if (lowered == word) {
      exact_.insert(lowered);
    } else if (vectors_.words.contains(lowered)) {
      return;
    }
    vectors_.words[std::move(lowered)] = values_of(line);
  }

  WordVectors finish() {
    if (vectors_.dimension == 0) throw InputError("the file is empty");
    return std::move(vectors_);
  }

 private:
  /// Sets the dimension from the first line. Returns whether that line is a header, with no vector.
  bool learn_dimension(std::string_view line, std::size_t fields) {
    if (trimmed(line).find('\r') != std::string_view::npos) {
      throw InputError("the lines end in carriage returns alone; save the file with line feeds");
    }
    const std::optional<std::size_t> announced = announced_dimension(line);
    vectors_.dimension = announced.value_or(fields - 1);
    take_field(line);
    if (!announced && !parse_number(take_field(line))) {
      throw InputError(
          "expected a word and then its numbers, with spaces between them and decimal points, as "
          "in GloVe's and word2vec's text files");
    }
    return announced.has_value();
  }

  [[nodiscard]] std::vector<float> values_of(std::string_view rest) const {
    std::vector<float> values(vectors_.dimension);
    for (float& value : values) {
      const std::string_view field = take_field(rest);
      const std::optional<double> number = parse_number(field);
      if (!number || std::abs(*number) > kLargestVectorValue) {
        throw InputError("\"{:.40}\" is not a number from {:g} to {:g}", field,
                         -kLargestVectorValue, kLargestVectorValue);
      }
      value = static_cast<float>(*number);
    }
    return values;
  }

  const Vocabulary& needed_;
  Vocabulary exact_;  ///< The words that the file has in lower case.
  WordVectors vectors_;
};

}  // namespace

WordVectors read_word_vectors(std::istream& input, const Vocabulary& needed) {
  VectorCollector collector(needed);
  const auto buffer = std::make_unique_for_overwrite<char[]>(kLongestVectorLine + 1);
  for (std::size_t number = 1; !input.eof(); ++number) {
    input.getline(buffer.get(), kLongestVectorLine + 1);
    if (input.bad()) throw InputError("the file cannot be read; is it a folder?");
    std::string_view line(buffer.get(), input.gcount() - (input.good() ? 1 : 0));
    if (number == 1) line = without_byte_order_mark(line);
    try {
      if (line.find('\0') != std::string_view::npos) {
        throw InputError("not UTF-8 text: unpack an archive, and save a binary model as text");
      }
      if (input.fail() && !input.eof()) throw InputError("longer than the limit of 1 MiB");
      collector.add_line(line);
    } catch (const InputError& error) {
      throw InputError("line {}: {}", number, error.what());
    }
  }
  return collector.finish();
}

}  // namespace fedbench
