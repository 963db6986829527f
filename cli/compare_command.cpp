#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/comparison.hpp"

namespace fedbench {

bool compare_command(const CompareOptions& options) {
  const RecordFile first(options.first);
  const RecordFile second(options.second);
  const Comparison comparison = compare_records(first, second, options.tolerance);
  fmt::print("{}", comparison.text);
  return comparison.agrees;
}

}  // namespace fedbench
