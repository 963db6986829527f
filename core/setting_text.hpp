// Settings to and from text.
#pragma once

#include <string>
#include <string_view>

#include "core/settings.hpp"

namespace fedbench {

/// Every value of a TOML text under its dotted key. `origin` names the text in errors.
Settings::Entries parse_toml(std::string_view toml, const std::string& origin);

/// A value from the command line, where the shell has often taken the quotes away. `declared` tells
/// whether 007 is text and whether a,b is a list.
Settings::Entry parse_typed_value(std::string_view typed, const Settings::Entry& declared,
                                  const std::string& origin);

std::string to_toml(const Settings::Scalar& value);
std::string to_toml(const Settings::Entry& entry);

}  // namespace fedbench
