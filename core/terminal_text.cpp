#include "core/terminal_text.hpp"

#include <algorithm>
#include <cctype>

namespace fedbench {

std::string printable(std::string_view text) {
  std::string result(text);
  const auto controls = [](unsigned char byte) { return byte != '\n' && std::iscntrl(byte) != 0; };
  std::ranges::replace_if(result, controls, '?');
  return result;
}

}  // namespace fedbench
