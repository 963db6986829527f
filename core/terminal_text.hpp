// Users' names, as the commands print them.
#pragma once

#include <string>
#include <string_view>

namespace fedbench {

/// The text with control characters as "?", so that a name from a file cannot command the terminal.
std::string printable(std::string_view text);

}  // namespace fedbench
