// The models of a record that `predict` and `export` use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace fedbench {

/// Makes the first row of the table "weights" that matches every "COLUMN=VALUE" the record's final
/// model, and returns a line that says which it is. With no picks, the final models stay. Throws
/// InputError, naming the choices, if no row matches.
std::string pick_model(Record& record, std::span<const std::string> picks);

/// An image study's classes, in the order of its models' outputs.
std::vector<std::string> class_names(const Record& record);

}  // namespace fedbench
