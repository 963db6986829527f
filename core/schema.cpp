#include "core/schema.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/settings.hpp"

namespace fedbench {

Setting& Setting::range(double low, double high) {
  least = low;
  most = high;
  return *this;
}

Setting& Setting::positive(double high) { return excludes_least = true, range(0, high); }
Setting& Setting::below_one() { return excludes_most = true, range(0, 1); }
Setting& Setting::whole(double low, double high) { return is_whole = true, range(low, high); }
Setting& Setting::distinct() { return is_distinct = true, *this; }
Setting& Setting::axis() { return is_axis = true, distinct(); }
Setting& Setting::was(std::string toml) { return earlier = std::move(toml), *this; }
Setting& Setting::operational() { return changes_results = false, *this; }
Setting& Setting::held() {
  is_held = true;
  return *this;
}

Setting& Setting::path() { return is_path = true, *this; }
Setting& Setting::one_of(std::vector<std::string> words) { return choices.swap(words), *this; }
Setting& Setting::needs(Condition condition) { return conditions.push_back(condition), *this; }

Setting& Setting::when(const std::string& other, const std::string& value) {
  return needs({other.ends_with('s') ? value + " in " + other : other + '=' + value,
                [=](const Settings& settings, bool) { return settings.lists(other, value); }});
}

Setting& Setting::unless(const std::string& other, const std::string& value) {
  return needs({fmt::format("a {} other than {}", other, value),
                [=](const Settings& settings, bool) { return !settings.lists(other, value); }});
}

Setting& Setting::with_data(bool wanted) {
  return needs({wanted ? "--data" : "a run without --data",
                [wanted](const Settings&, bool has_data) { return has_data == wanted; }});
}

std::string Setting::limits() const {
  if (!choices.empty()) return fmt::format(R"(one of "{}")", fmt::join(choices, R"(", ")"));
  if (std::isinf(least)) return "";
  std::string low = fmt::format("{} {:.10g}", excludes_least ? "above" : "at least", least);
  if (std::isinf(most)) return low;
  if (!excludes_least && !excludes_most) return fmt::format("from {:.10g} to {:.10g}", least, most);
  return fmt::format("{} and {} {:.10g}", low, excludes_most ? "below" : "at most", most);
}

bool Setting::allows(double number) const {
  return (excludes_least ? number > least : number >= least) &&
         (excludes_most ? number < most : number <= most);
}

Schema& Schema::add(const std::vector<Setting>& more) {
  for (const Setting& setting : more) settings.insert_or_assign(setting.key, setting);
  return *this;
}

}  // namespace fedbench
