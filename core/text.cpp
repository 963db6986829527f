#include "core/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <memory>
#include <system_error>

#include "core/error.hpp"

namespace fedbench {

std::string read_whole_file(const std::filesystem::path& path) {
  constexpr std::uintmax_t gibibyte = 1 << 30;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError(error.message());
  if (size > gibibyte) throw InputError("the file is past the limit of 1 GiB");
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw InputError(std::generic_category().message(errno));
  }
  return bytes;
}

std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw InputError(
        "data.encoding is \"{}\", which `iconv -l` does not list; usual "
        "ones are utf-8, cp1252, latin1 and utf-16",
        encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  char* input = bytes.data();
  for (std::size_t unread = bytes.size(); unread > 0;) {
    std::array<char, 1 << 14> block{};
    char* output = block.data();
    std::size_t room = block.size();
    const bool stuck = iconv(opened, &input, &unread, &output, &room) == SIZE_MAX && errno != E2BIG;
    char* const zero = std::find(block.data(), output, '\0');
    text.append(block.data(), zero);
    if (!stuck && zero == output) continue;
    throw InputError(
        "line {} is not {} text. Name the file's encoding: --set data.encoding=cp1252 for Excel's "
        "CSV in western Europe and the Americas, or --set data.encoding=utf-16 for its Unicode "
        "text. Unpack an archive, and save a workbook as .xlsx",
        std::ranges::count(text, '\n') + 1, encoding);
  }
  return text.erase(0, text.size() - without_byte_order_mark(text).size());
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\uFEFF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = std::tolower(static_cast<unsigned char>(letter));
  return lowered;
}

std::string bare_name(std::string_view text) {
  std::string name = lower_case(text);
  std::erase_if(name, [](unsigned char letter) { return letter < 128 && !std::isalnum(letter); });
  return name;
}

std::vector<std::string> name_words(std::string_view text) {
  std::vector<std::string> words;
  unsigned char before = ' ';
  const auto in_word = [](unsigned char letter) { return letter >= 128 || std::isalnum(letter); };
  for (const unsigned char letter : text) {
    const bool starts = !in_word(before) || (std::islower(before) && std::isupper(letter)) ||
                        (std::isdigit(before) != 0) != (std::isdigit(letter) != 0);
    before = letter;
    if (!in_word(letter)) continue;
    if (starts) words.emplace_back();
    words.back() += static_cast<char>(std::tolower(letter));
  }
  return words;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

bool may_be_thousands(std::string_view number, std::size_t mark) {
  const std::size_t first_digit = number.find_first_of("0123456789");
  return first_digit < mark && mark - first_digit <= 3 && number[first_digit] != '0' &&
         number.size() - mark == 4 && number.find_first_of("eE") == std::string_view::npos;
}

std::optional<double> parse_number(std::string_view text, char mark) {
  if (mark != '.' && text.find('.') != std::string_view::npos) return std::nullopt;
  constexpr std::string_view minus_sign = "\u2212";
  std::string plain(text);
  if (text.starts_with(minus_sign)) plain.replace(0, minus_sign.size(), 1, '-');
  if (text.starts_with('+') && !text.starts_with("+-")) plain.erase(0, 1);
  std::ranges::replace(plain, mark, '.');
  double number = 0;
  const char* end = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

}  // namespace fedbench
