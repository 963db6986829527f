// Files as strings, and the spellings that the readers treat as the same.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

/// Throws an InputError with the reason, but with no file name.
std::string read_whole_file(const std::filesystem::path& path);

/// Converts from an encoding that iconv knows, and drops a byte-order mark. Throws an InputError
/// with the line of the first byte that is not text in that encoding.
std::string to_utf8(std::string bytes, const std::string& encoding);
std::string_view without_byte_order_mark(std::string_view text);

/// Lowers ASCII letters only.
std::string lower_case(std::string_view text);

/// The name in lower case, less ASCII spaces and punctuation: "Patient ID" equals "patient_id".
std::string bare_name(std::string_view text);

/// The name's words in lower case: "visitDate_2" is visit, date and 2.
std::vector<std::string> name_words(std::string_view text);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

/// The text without the spaces around it, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// The trimmed parts between the separators.
std::vector<std::string> split_at(std::string_view text, char separator);

/// Whether the mark at that place may as well group thousands, as in "1,234".
bool may_be_thousands(std::string_view number, std::size_t mark);

/// A finite number, such as "-1.5e3" or "+.5", whose decimal mark is `mark`. Nothing for any other
/// text, the other mark and grouped thousands included.
std::optional<double> parse_number(std::string_view text, char mark = '.');
/// Whether the text is a number with either decimal mark.
bool is_number(std::string_view text);

}  // namespace fedbench
