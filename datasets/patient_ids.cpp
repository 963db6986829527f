#include "datasets/patient_ids.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <unordered_map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Whether an id's first number is small enough to come from numbering `patients` from 1.
bool is_counter(std::string_view id, std::size_t patients) {
  id.remove_prefix(std::min(id.find_first_of(kDigits), id.size()));
  std::size_t number = SIZE_MAX;
  std::from_chars(id.data(), id.data() + id.size(), number);
  return number <= 2 * patients + 10;
}

/// Whether a "site" is a part of a hospital or of a body, of which one patient may have several.
bool is_no_hospital(std::string_view name) {
  return std::ranges::any_of(name_words(name), [](const std::string& word) {
    return is_one_of(word, {"ward", "unit", "department", "icu", "torso", "trunk", "scalp", "head",
                            "neck", "face", "back", "extremity", "arm", "leg", "left", "right"});
  });
}

bool hold_within_sites(std::span<const Sample> samples, std::span<const std::string> ids,
                       const ReadingOptions& options, ReadingNotes& notes) {
  if (options.patient_ids != PatientIds::unsaid) return options.patient_ids == PatientIds::per_site;
  std::unordered_map<std::string_view, std::string_view> first_site;
  std::set<std::string_view> recurring;
  bool in_parts = is_no_hospital(options.site);
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const std::string& site = samples[index].source;
    if (ids[index].empty() || first_site.try_emplace(ids[index], site).first->second == site)
      continue;
    recurring.insert(ids[index]);
    in_parts = in_parts || is_no_hospital(site) || is_no_hospital(first_site[ids[index]]);
  }
  if (recurring.empty()) return false;
  const auto is_low = [&](std::string_view id) { return is_counter(id, first_site.size()); };
  if (in_parts || !std::ranges::all_of(recurring, is_low)) {
    throw InputError(
        "{} patients' ids, such as {}, occur at more than one site.\nIf each is one person: --set "
        "data.patient_ids=shared\nIf each site has its own ids: --set data.patient_ids=per_site",
        recurring.size(), excerpt(*recurring.begin()));
  }
  notes.add(
      fmt::format("Ids at more than one site: {}. The sites number their own patients, so "
                  "these are different people (data.patient_ids).",
                  recurring.size()));
  return true;
}

}  // namespace

std::string unpadded_id(std::string id) {
  if (id.empty() || id.find_first_not_of(kDigits) != std::string::npos) return id;
  return id.substr(std::min(id.find_first_not_of('0'), id.size() - 1));
}

std::vector<std::string> patient_keys(std::span<const Sample> samples, std::vector<std::string> ids,
                                      const ReadingOptions& options, ReadingNotes& notes) {
  for (std::string& id : ids) id = unpadded_id(std::move(id));
  if (!hold_within_sites(samples, ids, options, notes)) return ids;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const std::string& site = samples[index].source;
    if (!ids[index].empty() && !site.empty()) ids[index] += " at " + site;
  }
  return ids;
}

}  // namespace fedbench
