#include "datasets/readers/text.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cwchar>
#include <fstream>
#include <locale>
#include <system_error>

#include "kernels/error.hpp"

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

bool is_utf8(std::string_view text) {
  using Decoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const std::u8string bytes(text.begin(), text.end());
  std::mbstate_t state{};
  return std::use_facet<Decoder>(std::locale::classic())
             .length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size()) ==
         std::ssize(bytes);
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
