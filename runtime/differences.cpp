#include "runtime/differences.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>

#include "core/setting_text.hpp"
#include "core/settings.hpp"
#include "datasets/reading.hpp"
#include "runtime/study.hpp"

namespace fedbench {
namespace {

using Values = std::map<std::string, std::string>;

/// The keys of the table "provenance" that bear on bits, by how they begin.
constexpr std::array kFingerprintKeys{"version",
                                      "commit",
                                      "compiler",
                                      "build_type",
                                      "precision",
                                      "library.",
                                      "strategy.",
                                      "env.ONEDNN_MAX_CPU_ISA",
                                      "env.ONEDNN_CPU_ISA_HINTS",
                                      "env.ONEDNN_DEFAULT_FPMATH_MODE",
                                      "env.DNNL_MAX_CPU_ISA",
                                      "env.DNNL_CPU_ISA_HINTS",
                                      "env.DNNL_DEFAULT_FPMATH_MODE",
                                      "env.OMP_DYNAMIC",
                                      "env.OMP_THREAD_LIMIT",
                                      "env.NVIDIA_TF32_OVERRIDE",
                                      "env.CUBLAS_WORKSPACE_CONFIG",
                                      "env.CUBLAS_EMULAT",
                                      "env.CUDNN_CONV_WSCAP_DBG",
                                      "env.CUDNN_ERRATA_JSON_FILE"};

bool is_in_fingerprint(std::string_view key) {
  // These two only carry and store numbers.
  if (key == "library.MPI" || key == "library.HDF5") return false;
  return std::ranges::any_of(kFingerprintKeys,
                             [key](const char* start) { return key.starts_with(start); });
}

std::vector<Difference> differences(const Values& first, const Values& second) {
  std::map<std::string, Difference> all;
  const std::string not_set(kNotSet);
  for (const auto& [name, value] : first) all[name] = {name, value, not_set};
  for (const auto& [name, value] : second) {
    all.try_emplace(name, Difference{name, not_set, ""}).first->second.second = value;
  }
  std::vector<Difference> result;
  for (const auto& [name, difference] : all) {
    if (difference.first != difference.second) result.push_back(difference);
  }
  return result;
}

Values values_of(const Settings& settings) {
  constexpr std::string_view kEquals = " = ";
  Values values;
  std::istringstream lines(settings.toml());
  for (std::string line; std::getline(lines, line);) {
    const std::size_t equals = line.find(kEquals);
    if (equals != std::string::npos) {
      values[line.substr(0, equals)] = line.substr(equals + kEquals.size());
    }
  }
  return values;
}

/// The rest either follows from something that is compared, or differs between any two jobs.
bool is_circumstance(std::string_view key) {
  return !is_in_fingerprint(key) && !key.starts_with("device_") && !key.starts_with("env.SLURM_");
}

Values provenance_of(const Record& record, bool (*wanted)(std::string_view)) {
  Values values;
  const Table& provenance = record.table("provenance");
  for (std::size_t row = 0; row < provenance.rows(); ++row) {
    const std::string& key = provenance.texts("key")[row];
    const std::string& value = provenance.texts("value")[row];
    if (wanted(key) && !value.empty()) values[key] = value;
  }
  return values;
}

template <class T>
std::string distinct_text(const std::vector<T>& values) {
  return fmt::to_string(fmt::join(std::set(values.begin(), values.end()), "; "));
}

Values fingerprint_of(const Record& record) {
  Values values = provenance_of(record, is_in_fingerprint);
  values["device"] = record.device;
  values["device_model"] = distinct_text(record.table("ranks").texts("device"));
  return values;
}

Values circumstances_of(const Record& record) {
  const Table& ranks = record.table("ranks");
  const std::vector<std::string>& hosts = ranks.texts("host");
  Values values = provenance_of(record, is_circumstance);
  values["ranks"] = fmt::to_string(record.ranks);
  values["nodes"] = fmt::to_string(std::set(hosts.begin(), hosts.end()).size());
  values["first host"] = hosts.empty() ? "" : hosts.front();
  values["threads"] = distinct_text(ranks.integers("threads"));
  return values;
}

/// Empty for a suite that this program lacks.
Schema schema_of(std::string_view name) {
  for (const Suite& suite : Registry<Suite>::all()) {
    if (suite.name == name) return suite.schema();
  }
  return {};
}

}  // namespace

bool has_first_readers(const Record& record) {
  return !Settings(record.config).entries().contains("data.encoding");
}

Values settings_of(const Record& record) {
  Values values = values_of(Settings(record.config));
  if (has_first_readers(record) && !record.synthetic) {
    if (record.suite == "surveillance") {
      values["data.patient"] = values["data.split"] = to_toml(std::string(kNoColumn));
    } else if (record.result_so_far("clients").has("class")) {
      const std::vector<std::string> classes = distinct(record.table("clients").texts("class"));
      values["data.classes"] = to_toml(Settings::Entry{{classes.begin(), classes.end()}, true});
    }
  }
  values.merge(values_of(Settings(schema_of(record.suite), true)));
  return values;
}

std::vector<Difference> settings_differences(const Record& first, const Record& second) {
  std::vector<Difference> result = differences(settings_of(first), settings_of(second));
  // Where one has no such settings, the data's checksum tells whether both read alike.
  const auto declared = schema_of(first.suite).settings;
  if (has_first_readers(first) != has_first_readers(second)) {
    std::erase_if(result, [&](const Difference& each) {
      return each.name.starts_with("data.") && declared.contains(each.name) &&
             !declared.at(each.name).earlier.empty();
    });
  }
  return result;
}

std::string corrected_reading(const Record& run) {
  return fmt::format(
      "the record was made by an earlier release, and this one's corrected reading makes other "
      "data "
      "of the same files:\n  {}\nOnly that release can repeat or resume the record; a new run "
      "gives "
      "the corrected study",
      fmt::join(run.corrections, "\n  "));
}

std::vector<Difference> fingerprint_differences(const Record& first, const Record& second) {
  std::vector<Difference> result = differences(fingerprint_of(first), fingerprint_of(second));
  // A library that one side does not name only repeats that the device or the build differs. A
  // record that names no precision here has it among its settings.
  std::erase_if(result, [](const Difference& each) {
    return (each.name.starts_with("library.") || each.name == "precision") &&
           (each.first == kNotSet || each.second == kNotSet);
  });
  return result;
}

std::vector<Difference> circumstance_differences(const Record& first, const Record& second) {
  return differences(circumstances_of(first), circumstances_of(second));
}

std::string starting_weights_of(const Record& record) {
  if (!record.measurements.contains("inputs")) return "";
  return fmt::format("checksum {:.12}", fmt::join(record.table("inputs").texts("checksum"), ", "));
}

bool changes_results(std::string_view suite, std::string_view setting) {
  const auto declared = schema_of(suite).settings;
  const auto found = declared.find(setting);
  return found == declared.end() || found->second.changes_results;
}

}  // namespace fedbench
