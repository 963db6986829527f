#include "record/snapshot.hpp"

#include <array>

#include "core/error.hpp"
#include "models/safetensors.hpp"

namespace fedbench {
namespace {

/// The safetensors type of each alternative of Snapshot::Array.
constexpr std::array<std::string_view, 5> kTypes{"F64", "I64", "F32", "I32", "U8"};

template <class Array>
std::string_view bytes_of(const Array& array) {
  const auto view = [](const auto& values) {
    return std::string_view(reinterpret_cast<const char*>(values.data()),
                            std::span(values).size_bytes());
  };
  return std::visit(view, array);
}

template <class Array, std::size_t kIndex = 0>
Array read_array(SafetensorsFile& file, const std::string& name) {
  if constexpr (kIndex == kTypes.size()) {
    Snapshot::refuse(name);
  } else {
    const SafetensorsFile::Entry& entry = file.entries().at(name);
    if (entry.type != kTypes[kIndex]) return read_array<Array, kIndex + 1>(file, name);
    std::variant_alternative_t<kIndex, Array> values;
    values.resize((entry.end - entry.begin) / sizeof(values.front()));
    file.read_bytes(entry, std::as_writable_bytes(std::span(values)));
    return values;
  }
}

}  // namespace

Snapshot Snapshot::of(const Fields& fields) {
  Snapshot snapshot;
  Archive archive(&snapshot, nullptr);
  fields(archive);
  return snapshot;
}

void Snapshot::restore(const Fields& fields) const {
  Archive archive(nullptr, this);
  fields(archive);
}

void Archive::line(std::string_view name, std::string& text) {
  std::string line = text + '\n';
  if (restoring())
    line.resize(std::ranges::find(left<char>(name), '\n') - left<char>(name).begin() + 1);
  values(name, std::span(line));
  text = line.substr(0, line.size() - 1);
}

std::size_t Archive::length(std::string_view name) const {
  const auto found = restored_->arrays_.find(name);
  if (found == restored_->arrays_.end()) return 0;
  const auto* text = std::get_if<std::vector<char>>(&found->second);
  return text != nullptr ? std::ranges::count(*text, '\n')
                         : std::visit([](auto& array) { return array.size(); }, found->second);
}

void Snapshot::refuse(std::string_view name) {
  throw InputError("the checkpoint does not fit this run: its \"{}\" is missing or of another size",
                   name);
}

std::size_t Snapshot::bytes() const {
  std::size_t total = 0;
  for (const auto& [name, array] : arrays_) total += bytes_of(array).size();
  return total;
}

std::string Snapshot::store(const WeightStore& files) const {
  std::map<std::string, SafetensorsFile::Entry> entries;
  std::vector<std::string_view> pieces(1);
  std::uint64_t end = 0;
  for (std::size_t type = 0; type < kTypes.size(); ++type) {
    for (const auto& [name, array] : arrays_) {
      if (array.index() != type) continue;
      pieces.push_back(bytes_of(array));
      const std::int64_t count = std::visit([](auto& values) { return std::ssize(values); }, array);
      entries[name] = {std::string(kTypes[type]), {count}, end, end + pieces.back().size()};
      end += pieces.back().size();
    }
  }
  const std::string header = safetensors_header(entries, {{kCheckpointMark, "1"}});
  pieces.front() = header;
  return files.put(pieces);
}

Snapshot Snapshot::load(const WeightStore& files, std::string_view sha256) {
  SafetensorsFile file(files.checked_file(sha256));
  Snapshot snapshot;
  for (const auto& [name, entry] : file.entries()) {
    snapshot.arrays_[name] = read_array<Array>(file, name);
  }
  return snapshot;
}

}  // namespace fedbench
