// The format of each array is in NumPy's documentation of numpy.lib.format.
#include "datasets/images/npz.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/text.hpp"

namespace fedbench {
namespace {

std::unique_ptr<zip, void (*)(zip*)> open_archive(const std::filesystem::path& file) {
  int code = 0;
  zip* archive = zip_open(file.c_str(), ZIP_RDONLY, &code);
  if (archive != nullptr) return {archive, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw InputError("{}: not a whole .npz file: {}", file.string(), reason);
}

std::string entry_name(std::string_view array) { return fmt::format("{}.npy", array); }

/// What lies between `start` and the next `end`; empty if either is missing.
std::string_view text_between(std::string_view text, std::string_view start, char end) {
  const std::size_t found = text.find(start);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(found + start.size());
  const std::size_t length = text.find(end);
  return text.substr(0, length == std::string_view::npos ? 0 : length);
}

std::uint64_t little_endian(std::span<const std::uint8_t> bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) value = value << 8 | bytes[at];
  return value;
}

/// The most that an entry can unpack to. Deflate spends at least two bits on 258 bytes.
std::uint64_t largest_size(const zip_stat_t& entry, std::uint64_t file_bytes) {
  constexpr std::uint64_t best_deflate_ratio = 1032;
  const std::uint64_t packed = std::min(entry.comp_size, file_bytes);
  return entry.comp_method == ZIP_CM_STORE ? packed : packed * best_deflate_ratio;
}

}  // namespace

bool npz_has_array(const std::filesystem::path& file, std::string_view name) {
  return zip_name_locate(open_archive(file).get(), entry_name(name).c_str(), 0) >= 0;
}

NpzArray::NpzArray(const std::filesystem::path& file, std::string_view name)
    : where_(fmt::format("{}: {}", file.string(), name)),
      archive_(open_archive(file)),
      entry_(nullptr, zip_fclose) {
  zip_stat_t facts;
  if (zip_stat(archive_.get(), entry_name(name).c_str(), 0, &facts) != 0) {
    throw error(zip_strerror(archive_.get()));
  }
  if (facts.size > largest_size(facts, std::filesystem::file_size(file))) {
    throw error(fmt::format("it claims {} bytes, more than the archive can hold", facts.size));
  }
  entry_.reset(zip_fopen(archive_.get(), entry_name(name).c_str(), 0));
  if (!entry_) throw error(zip_strerror(archive_.get()));
  unread_ = facts.size;
  compressed_ = facts.comp_method != ZIP_CM_STORE;
  parse_header(read_header());
  header_bytes_ = facts.size - unread_;

  std::uint64_t bytes = item_bytes();
  bool overflowed = false;
  for (const std::int64_t length : shape_) {
    overflowed |= __builtin_mul_overflow(bytes, length, &bytes);
  }
  if (overflowed || bytes != unread_) throw error("its shape does not agree with its size");
}

std::string NpzArray::read_header() {
  std::array<std::uint8_t, 8> start{};
  read(start);
  const int version = start[6];
  if (std::string(start.begin(), start.begin() + 6) != "\x93NUMPY" || version < 1 || version > 3) {
    throw error("not a NumPy array");
  }
  std::vector<std::uint8_t> bytes(version == 1 ? 2 : 4);
  read(bytes);
  const std::uint64_t length = little_endian(bytes);
  if (length > 0xFFFF) throw error("its header is too long");
  bytes.resize(length);
  read(bytes);
  return {bytes.begin(), bytes.end()};
}

/// For instance {'descr': '|u1', 'fortran_order': False, 'shape': (4708, 28, 28), }
void NpzArray::parse_header(std::string_view header) {
  const std::string_view type = text_between(header, "'descr': '", '\'');
  if (!is_one_of(type, {"|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8"})) {
    throw error(fmt::format("its type is '{}', not a little-endian integer", type));
  }
  type_ = type.substr(1);
  for (std::string_view rest = text_between(header, "'shape': (", ')'); !rest.empty();) {
    std::int64_t length = -1;
    const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr;
    if (length < 0) throw error("its shape is damaged");
    shape_.push_back(length);
    rest.remove_prefix(std::min(rest.find_first_not_of(", ", end - rest.data()), rest.size()));
  }
  if (shape_.empty()) throw error("it has no shape");
  if (text_between(header, "'fortran_order': ", ',') != "False") {
    throw error("it is not in C order; save numpy.ascontiguousarray of it");
  }
}

void NpzArray::read(std::span<std::uint8_t> bytes) {
  const zip_int64_t count = zip_fread(entry_.get(), bytes.data(), bytes.size());
  if (count < 0) throw error(zip_file_strerror(entry_.get()));
  if (count != std::ssize(bytes) || bytes.size() > unread_) throw error("it is cut short");
  unread_ -= bytes.size();
  // libzip compares the CRC only when a read meets the end.
  std::uint8_t beyond = 0;
  if (unread_ == 0 && zip_fread(entry_.get(), &beyond, 1) != 0) {
    throw error("it is damaged: its CRC or size is wrong");
  }
}

void NpzArray::read_at(std::uint64_t offset, std::span<std::uint8_t> bytes) {
  if (zip_fseek(entry_.get(), static_cast<zip_int64_t>(header_bytes_ + offset), SEEK_SET) != 0 ||
      zip_fread(entry_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw error("it has been cut short or overwritten");
  }
}

std::int64_t NpzArray::read_integer() {
  std::array<std::uint8_t, 8> buffer{};
  const std::span bytes = std::span(buffer).first(item_bytes());
  read(bytes);
  const bool negative = type_[0] == 'i' && bytes.back() >= 0x80;
  if (negative) std::fill(buffer.begin() + std::ssize(bytes), buffer.end(), 0xFF);
  return static_cast<std::int64_t>(little_endian(buffer));
}

InputError NpzArray::error(std::string_view problem) const {
  return InputError{fmt::format("{}: {}", where_, problem)};
}

}  // namespace fedbench
