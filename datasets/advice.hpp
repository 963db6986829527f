// Helpers for error messages that quote the user's own text.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace fedbench {

/// `--set KEY=VALUE`, quoted so that a shell and TOML both take the value as text.
std::string set_option(std::string_view key, std::string_view value);
std::string set_list_option(std::string_view key, std::span<const std::string> values);

/// The first `most` items, and how many more there are.
std::string first_few(std::span<const std::string> items, std::size_t most,
                      std::string_view separator = ", ");

/// `text` in quotation marks, cut to a length that suits a message.
std::string excerpt(std::string_view text);

}  // namespace fedbench
