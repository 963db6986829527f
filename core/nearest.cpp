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

/// Whether a slip of one or two letters explains the difference, or only a prefix such as "max_".
bool is_close(std::string_view typed, std::string_view name) {
  const std::size_t apart = distance(typed, name);
  return (apart <= 2 && 4 * apart <= typed.size() + name.size()) ||
         name.ends_with('_' + std::string(typed));
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string_view> names) {
  std::vector<std::string_view> close;
  std::ranges::copy_if(names, std::back_inserter(close), [typed](std::string_view name) {
    return is_close(typed, name) || is_close(last_part(typed), last_part(name));
  });
  if (close.empty()) return "";
  const std::string_view best = std::ranges::min(close, {}, [typed](std::string_view name) {
    return std::pair(distance(last_part(typed), last_part(name)), distance(typed, name));
  });
  return ": did you mean \"" + std::string(best) + "\"?";
}

}  // namespace fedbench
