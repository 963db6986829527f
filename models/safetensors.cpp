#include "models/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.hpp"
#include "kernels/tensor.hpp"

namespace fedbench {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

using Json = nlohmann::json;

constexpr const char* kMetadataKey = "__metadata__";
constexpr std::uint64_t kLengthBytes = 8;
/// Room for some 70,000 tensors; the largest of our models has under 1,000.
constexpr std::uint64_t kLongestHeader = 8 << 20;

/// Zero for a type that cannot be read.
int bytes_per_value(const std::string& type) {
  if (type == "F64") return 8;
  if (type == "F32") return 4;
  return type == "F16" || type == "BF16" ? 2 : 0;
}

float from_half(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  const std::uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
  const float value = magnitude < 0x0400 ? static_cast<float>(magnitude) * 0x1p-24F
                                         : std::bit_cast<float>((magnitude << 13) + (rebias << 23));
  return bits == magnitude ? value : -value;
}

template <class T, class Convert>
std::vector<float> converted(const std::vector<T>& stored, Convert convert) {
  std::vector<float> values(stored.size());
  std::ranges::transform(stored, values.begin(), convert);
  return values;
}

bool is_list_of_sizes(const Json& list) {
  return list.is_array() && std::ranges::all_of(list, [](const Json& item) {
           return item.is_number_unsigned() && item.get<std::int64_t>() >= 0;
         });
}

/// A caller may size a model from any shape, so even a type that cannot be read needs a bit for
/// each value, and the product of an empty tensor's other extents must not overflow.
bool shape_fits_bytes(const SafetensorsFile::Entry& entry) {
  // In double precision, which cannot wrap round, and is exact for any size that a file can have.
  double values = 1;
  for (const std::int64_t extent : entry.shape) values *= std::max<double>(extent, 1);
  if (values > 0x1p53) return false;
  if (std::ranges::count(entry.shape, 0) > 0) values = 0;
  const auto bytes = static_cast<double>(entry.end - entry.begin);
  const int width = bytes_per_value(entry.type);
  return width > 0 ? values * width == bytes : values <= 8 * bytes;
}

}  // namespace

std::string safetensors_header(const std::map<std::string, SafetensorsFile::Entry>& entries,
                               const std::map<std::string, std::string>& metadata) {
  Json index = Json::object();
  if (!metadata.empty()) index[kMetadataKey] = metadata;
  for (const auto& [name, entry] : entries) {
    index[name] = {
        {"dtype", entry.type}, {"shape", entry.shape}, {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string header = index.dump(-1, ' ', false, Json::error_handler_t::replace);
  header.resize((header.size() + 7) / 8 * 8, ' ');  // Aligns the data, for readers that map it.
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + header;
}

std::string write_safetensors(std::span<const NamedTensor> tensors,
                              const std::map<std::string, std::string>& metadata) {
  std::map<std::string, SafetensorsFile::Entry> entries;
  std::size_t data_bytes = 0;
  for (const NamedTensor& tensor : tensors) {
    const std::size_t begin = std::exchange(data_bytes, data_bytes + tensor.values.size_bytes());
    entries[tensor.name] = {"F32", tensor.shape, begin, data_bytes};
  }
  std::string bytes = safetensors_header(entries, metadata);
  bytes.reserve(bytes.size() + data_bytes);
  for (const NamedTensor& tensor : tensors) {
    bytes.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size_bytes());
  }
  return bytes;
}

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path_, error);
  if (error) refuse(error.message());
  stream_.open(path_, std::ios::binary);
  if (!stream_) refuse("cannot be opened");
  if (size <= kLengthBytes || read_values<char>(kLengthBytes, 1)[0] != '{') {
    refuse("not a safetensors file (a .pth file and a Git LFS pointer are not)");
  }
  const std::uint64_t length = read_values<std::uint64_t>(0, kLengthBytes)[0];
  if (length > kLongestHeader) {
    refuse(fmt::format("its header claims {} bytes; the limit is {}", length, kLongestHeader));
  }
  data_start_ = kLengthBytes + length;
  if (data_start_ > size) refuse("cut short inside its header");
  const std::vector<char> header = read_values<char>(kLengthBytes, length);
  try {
    parse_header({header.begin(), header.end()});
  } catch (const Json::exception& fault) {
    refuse(fmt::format("its header is damaged: {:.200}", fault.what()));
  }
  check_layout(size - data_start_);
}

void SafetensorsFile::parse_header(const std::string& header) {
  const Json index = Json::parse(header);
  for (const auto& [name, fields] : index.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) {
      if (!fields.is_null()) fields.get_to(metadata_);
      continue;
    }
    const Json& offsets = fields.at("data_offsets");
    if (!is_list_of_sizes(fields.at("shape")) || !is_list_of_sizes(offsets) ||
        offsets.size() != 2 || offsets[1] < offsets[0]) {
      refuse(fmt::format("the shape or offsets of {} are damaged", name));
    }
    Entry& entry = entries_[name];
    fields.at("dtype").get_to(entry.type);
    fields.at("shape").get_to(entry.shape);
    offsets[0].get_to(entry.begin);
    offsets[1].get_to(entry.end);
  }
}

/// The tensors must tile the data, so that together they are no larger than the file.
void SafetensorsFile::check_layout(std::uint64_t data_bytes) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (const auto& [name, entry] : entries_) {
    if (entry.end > data_bytes) refuse(fmt::format("cut short: {} ends past the file", name));
    if (!shape_fits_bytes(entry)) {
      refuse(fmt::format("{} has {} bytes, which is not {} {}", name, entry.end - entry.begin,
                         entry.type, entry.shape));
    }
    ranges.emplace_back(entry.begin, entry.end);
  }
  ranges.emplace_back(data_bytes, data_bytes);
  std::ranges::sort(ranges);
  std::uint64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) refuse(fmt::format("its tensors overlap or leave a gap at {}", begin));
    covered = end;
  }
}

template <class T>
std::vector<T> SafetensorsFile::read_values(std::uint64_t position, std::uint64_t bytes) {
  std::vector<T> values(bytes / sizeof(T));
  stream_.seekg(static_cast<std::streamoff>(position));
  if (!stream_.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes))) {
    refuse("cannot be read");
  }
  return values;
}

std::vector<float> SafetensorsFile::read(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse("has no tensor " + name);
  const Entry& entry = found->second;
  const std::uint64_t position = data_start_ + entry.begin;
  const std::uint64_t bytes = entry.end - entry.begin;
  if (entry.type == "F32") return read_values<float>(position, bytes);
  if (entry.type == "F16") return converted(read_values<std::uint16_t>(position, bytes), from_half);
  if (entry.type == "BF16") return converted(read_values<Bfloat16>(position, bytes), to_float);
  if (entry.type != "F64") {
    refuse(fmt::format("{} is {}, not F32, F16, BF16 or F64", name, entry.type));
  }
  return converted(read_values<double>(position, bytes),
                   [](double value) { return static_cast<float>(value); });
}

void SafetensorsFile::refuse(const std::string& problem) const {
  throw InputError("{}: {}", path_.string(), problem);
}

}  // namespace fedbench
