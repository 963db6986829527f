#include "record/weight_store.hpp"

#include <fmt/format.h>

#include <fstream>
#include <stdexcept>
#include <vector>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "models/safetensors.hpp"
#include "record/durable_file.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kExtension = ".safetensors";

bool is_hash(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::filesystem::path file_of(const std::filesystem::path& folder, std::string_view sha256) {
  return folder / fmt::format("{}{}", sha256, kExtension);
}

bool is_weights(const std::filesystem::path& file) {
  return file.extension() == kExtension && is_hash(file.stem().string());
}

bool is_checkpoint(const std::filesystem::path& file) try {
  return SafetensorsFile(file).metadata().contains(kCheckpointMark);
} catch (const InputError&) {
  return false;
}

std::vector<std::filesystem::path> unnamed_files(const std::filesystem::path& folder,
                                                 const Record& record,
                                                 std::set<std::string> named) {
  named.merge(files_named_by(record));
  if (record.measurements.contains("inputs")) {
    const std::vector<std::string>& inputs = record.table("inputs").texts("checksum");
    named.insert(inputs.begin(), inputs.end());
  }
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (!named.contains(entry.path().stem())) files.push_back(entry.path());
  }
  return files;
}

}  // namespace

std::string hash_of_file(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  if (!input) return "";
  Sha256 hash;
  std::vector<char> block(std::size_t{1} << 20);
  while (input) {
    input.read(block.data(), std::ssize(block));
    hash.add(std::string_view(block.data(), input.gcount()));
  }
  return hash.finish();
}

std::set<std::string> files_named_by(const Record& record) {
  std::set<std::string> named;
  for (const Tables* tables : {&record.results, &record.measurements}) {
    for (const auto& [name, table] : *tables) {
      if (!table.has("sha256")) continue;
      named.insert(table.texts("sha256").begin(), table.texts("sha256").end());
    }
  }
  named.erase("");  // A model that diverged has no file.
  return named;
}

WeightStore::WeightStore(const std::filesystem::path& record_file)
    : folder_(record_file.string() + ".d") {}

std::string WeightStore::put(std::span<const std::string_view> pieces) const {
  Sha256 hash;
  for (const std::string_view piece : pieces) hash.add(piece);
  std::string sha256 = hash.finish();
  const std::filesystem::path file = file_of(folder_, sha256);
  if (hash_of_file(file) != sha256) replace_durably(file, pieces);
  return sha256;
}

std::filesystem::path WeightStore::checked_file(std::string_view sha256) const {
  if (!is_hash(sha256)) {
    throw InputError("the record names weights by \"{}\", not by a SHA-256", sha256);
  }
  std::filesystem::path file = file_of(folder_, sha256);
  const std::string found = hash_of_file(file);
  if (found.empty()) {
    throw InputError("cannot read {}: a record's weights must be moved or renamed with it",
                     file.string());
  }
  if (found != sha256) {
    throw InputError("{} is damaged: its content has another hash", file.string());
  }
  return file;
}

void WeightStore::require_files_of(const Record& record) const {
  for (const std::string& sha256 : files_named_by(record)) {
    if (std::filesystem::exists(file_of(folder_, sha256))) continue;
    throw std::runtime_error(fmt::format(
        "{} is missing: it was removed, or --out is not on a file system that every node shares",
        file_of(folder_, sha256).string()));
  }
}

void WeightStore::keep_only_named_by(const Record& record) const {
  for (const std::filesystem::path& file : unnamed_files(folder_, record, {})) {
    if (is_weights(file)) std::filesystem::remove(file);
  }
}

void WeightStore::drop_old_checkpoints(const Record& record,
                                       const std::set<std::string>& spared) const {
  for (const std::filesystem::path& file : unnamed_files(folder_, record, spared)) {
    if (is_weights(file) ? is_checkpoint(file) : is_weights(target_of_partial(file))) {
      std::filesystem::remove(file);
    }
  }
}

}  // namespace fedbench
