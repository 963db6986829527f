// Numbers and users' names, as the commands print them.
#pragma once

#include <string>
#include <string_view>

namespace fedbench {

/// With control characters as "?", so that a name from a file cannot command the terminal.
std::string printable(std::string_view text);

/// Whole, with its thousands apart, unless it is huge.
std::string count_text(double count);
/// Such as "1 rank" or "1,024 ranks".
std::string counted(double count, std::string_view noun);
/// Such as "12.3 G", to be followed by a unit.
std::string with_prefix(double value);

}  // namespace fedbench
