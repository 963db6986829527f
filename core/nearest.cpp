#include "core/nearest.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace fedbench {
namespace {

/// The letters to add or remove. A changed one counts twice, which keeps a short name from being
/// near everything.
std::size_t distance(std::string_view from, std::string_view to) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t end = 1; end < row.size(); ++end) {
      const bool same = lower(letter) == lower(to[end - 1]);
      diagonal = std::exchange(row[end], same ? diagonal : std::min(row[end], row[end - 1]) + 1);
    }
  }
  return row.back();
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

double unlikeness(std::string_view from, std::string_view to) {
  return static_cast<double>(distance(from, to)) / static_cast<double>(from.size() + to.size());
}

}  // namespace

std::string_view nearest_name(std::string_view typed, std::span<const std::string_view> names) {
  return std::ranges::min(names, {}, [typed](std::string_view name) {
    const double whole = unlikeness(typed, name);
    return std::pair(std::min(whole, unlikeness(last_part(typed), last_part(name))), whole);
  });
}

}  // namespace fedbench
