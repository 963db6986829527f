// Counts, sizes and times, as the program prints them.
#pragma once

#include <string>
#include <string_view>

namespace fedbench {

/// Whole, with its thousands apart, unless it is huge.
std::string count_text(double count);
/// Such as "1 rank" or "1,024 ranks".
std::string counted(double count, std::string_view noun);
/// Such as "12.3 G", to be followed by a unit.
std::string with_prefix(double value);
/// Such as "812 KiB" or "1.52 GiB".
std::string format_bytes(double bytes);
/// "45 s", "12 min 5 s" or "3 h 20 min".
std::string format_duration(double seconds);

}  // namespace fedbench
