// What the names of folders, files and values usually mean.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "datasets/dataset_index.hpp"

namespace fedbench {

/// Normalises a value's spelling: lower case, plain spaces, no closing full stop, and "1" for
/// "1.0", "1,0" or "1.0e+00".
std::string canonical_value(std::string_view text);

/// The split that a name such as "train", "Validation" or "test_set" stands for.
std::optional<Split> split_named(std::string_view name);
/// As split_named, but the split may be one word of a longer name, such as "train_dir".
std::optional<Split> split_within(std::string_view name);

/// Whether a folder's name is like "hospital_1" or "Mayo Clinic".
bool names_a_site(std::string_view folder);
/// Whether a folder's name is like "patient00001" or "sub-07".
bool names_a_patient(std::string_view folder);
/// The first folder of the path that names a patient, or the start of "17_left.jpeg" or
/// "patient17_OD.png"; else nothing.
std::string patient_in_path(std::string_view path);

/// True for 1, yes or positive, false for 0, no or negative, and nothing for other values.
std::optional<bool> truth_of(std::string_view value);
/// How plainly a class's name means "no disease": 0 is not at all. `rival` is the other class, so
/// that "non-covid" is healthy beside "covid" and not beside "normal".
int healthiness(std::string_view name, std::string_view rival = {});
/// Whether a label is like "unknown" or "pending".
bool says_unknown(std::string_view label);

}  // namespace fedbench
