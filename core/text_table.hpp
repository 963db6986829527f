// Aligned columns of text, for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace fedbench {

using TextRow = std::vector<std::string>;

/// Indented lines. The first `labels` columns are aligned to the left, and the rest to the right.
std::string align_columns(const std::vector<TextRow>& rows, std::size_t labels = 1);

/// Four decimals, as in the papers, or "-" for an undefined value.
std::string format_metric(double value);

}  // namespace fedbench
