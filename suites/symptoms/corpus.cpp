#include "suites/symptoms/corpus.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/tables/sheet.hpp"
#include "mpi/message.hpp"
#include "mpi/world.hpp"
#include "suites/symptoms/built_in.hpp"

namespace fedbench::symptoms {
namespace {

/// The phrase's known words, sorted so that their order in it changes no bit of the mean.
std::vector<std::string> known_words(const std::string& phrase, const WordVectors& vectors) {
  std::vector<std::string> words = words_of(phrase);
  std::erase_if(words, [&](const std::string& word) { return !vectors.words.contains(word); });
  std::ranges::sort(words);
  return words;
}

void append_mean(std::vector<float>& features, const std::vector<std::string>& words,
                 const WordVectors& vectors) {
  std::vector<double> sum(vectors.dimension);
  for (const std::string& word : words) {
    const std::vector<float>& vector = vectors.words.at(word);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += vector[i];
  }
  for (const double total : sum) {
    features.push_back(static_cast<float>(total / static_cast<double>(words.size())));
  }
}

/// Puts the setting and the file's name before a reader's complaint.
template <class Read>
auto naming(std::string_view setting, const std::filesystem::path& file, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError("{} ({}): {}", file.string(), setting, error.what());
  }
}

Corpus read_corpus(const CorpusFiles& files) {
  const std::vector<Prevalence> table = naming("data.prevalence", files.prevalence, [&] {
    return files.prevalence.empty()
               ? pooled_prevalence()
               : parse_prevalence(read_table_text(files.prevalence, files.reading));
  });
  const std::vector<std::string> phrases = naming("data.corpus", files.phrases, [&] {
    return files.phrases.empty() ? built_in_phrases()
                                 : parse_phrases(read_table_text(files.phrases, files.reading));
  });
  Vocabulary needed;
  const auto need = [&needed](const std::string& phrase) {
    for (std::string& word : words_of(phrase)) needed.insert(std::move(word));
  };
  for (const Prevalence& line : table) need(line.symptom);
  std::ranges::for_each(phrases, need);
  const WordVectors vectors = naming("--data", files.vectors, [&] {
    if (files.vectors.empty()) return hashed_word_vectors(needed);
    std::ifstream input(files.vectors, std::ios::binary);
    if (!input) throw InputError(std::strerror(errno));
    return read_word_vectors(input, needed);
  });
  return build_corpus(table, phrases, vectors);
}

}  // namespace

std::vector<double> Corpus::prevalences() const {
  std::vector<double> sums(size());
  for (const Cause& cause : table) sums[cause.row] += cause.probability;
  return sums;
}

std::string Corpus::checksum() const {
  Sha256 content;
  content.add(to_bytes(names, features));
  for (const Cause& cause : table) content.add(to_bytes(cause.row, cause.probability));
  return content.finish();
}

Corpus build_corpus(std::span<const Prevalence> table, std::span<const std::string> phrases,
                    const WordVectors& vectors) {
  struct Entry {
    std::string name;
    std::vector<double> probabilities;
  };
  Corpus corpus{.dimension = static_cast<std::int64_t>(vectors.dimension)};
  std::map<std::vector<std::string>, Entry> entries;
  std::set<std::vector<std::string>> unknown;
  const auto enter = [&](const std::string& phrase) -> Entry* {
    const std::vector<std::string> words = known_words(phrase, vectors);
    if (words.empty()) {
      if (unknown.insert(words_of(phrase)).second) corpus.left_out.push_back(phrase);
      return nullptr;
    }
    Entry& entry = entries.try_emplace(words, Entry{.name = phrase}).first->second;
    if (words_of(entry.name) != words_of(phrase)) {
      corpus.merged.push_back(phrase);
      corpus.merged_into.push_back(entry.name);
    }
    return &entry;
  };
  for (const Prevalence& line : table) {
    if (Entry* entry = enter(line.symptom)) entry->probabilities.push_back(line.probability);
  }
  std::ranges::for_each(phrases, enter);

  for (auto& [words, entry] : entries) {
    std::ranges::sort(entry.probabilities);
    for (const double probability : entry.probabilities) {
      corpus.table.push_back({corpus.size(), probability});
    }
    corpus.names.push_back(std::move(entry.name));
    append_mean(corpus.features, words, vectors);
  }
  if (std::ranges::none_of(corpus.table, [](const auto& cause) { return cause.probability > 0; })) {
    throw InputError(
        "the prevalence table has no symptom with both a probability above 0 and a word that the "
        "word vectors know");
  }
  return corpus;
}

Corpus load_corpus(const CorpusFiles& files, const World& world) {
  return from_rank_0(world, [&] { return read_corpus(files); });
}

}  // namespace fedbench::symptoms
