// What the names of splits and classes mean.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "datasets/catalogue.hpp"

namespace fedbench {

/// "train", "Validation", "testing" and the like.
std::optional<Split> split_named(std::string_view name);

/// One spelling for a value's many: lower case, plain spaces, no closing full stop, and "1" for
/// "1.0", "1,0" or "1.0e+00".
std::string canonical_value(std::string_view text);

/// Sets the classes and each sample's label from each sample's class name. Names that mean the
/// absence of disease come first, then numbers by value, then other names alphabetically.
void assign_labels(Catalogue& catalogue, std::span<const std::string> class_names);

}  // namespace fedbench
