#include "cli/terminal_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace fedbench {

std::string printable(std::string_view text) {
  std::string result(text);
  const auto controls = [](unsigned char byte) { return byte != '\n' && std::iscntrl(byte) != 0; };
  std::ranges::replace_if(result, controls, '?');
  return result;
}

std::string count_text(double count) {
  if (count >= 1e15) return fmt::format("{:.2e}", count);
  std::string digits = fmt::format("{:.0f}", count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

std::string counted(double count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string with_prefix(double value) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{:.3g} {}", value, kPrefixes[prefix]);
}

}  // namespace fedbench
