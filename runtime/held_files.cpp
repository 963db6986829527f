#include "runtime/held_files.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/setting_text.hpp"
#include "core/text.hpp"
#include "record/record.hpp"
#include "runtime/private_names.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kHashLength = 64;

/// The hash at the end of NAME@SHA256, or else nothing.
std::string hash_in(const std::string& value) {
  const std::size_t at = value.find_last_not_of("0123456789abcdef");
  return at != std::string::npos && value[at] == '@' && value.size() - at == kHashLength + 1
             ? value.substr(at + 1)
             : "";
}

std::string held_name(Settings& settings, const std::string& key, const std::string& value,
                      const RunOptions& options) {
  std::error_code absent;
  if (const std::string hash = hash_in(value); !hash.empty()) {
    const WeightStore store(options.repeated.empty() ? options.out : options.repeated);
    if (!std::filesystem::is_directory(store.folder(), absent))
      settings.refuse(key,
                      "names a file in a record's folder, which only rerun and --resume look in: "
                      "give its path");
    settings.held_files[value] = store.checked_file(hash);
    return value;
  }
  const std::filesystem::path file = path_for_this_user(value);
  const std::string hash = std::filesystem::is_regular_file(file, absent) ? hash_of_file(file) : "";
  if (hash.empty())
    settings.refuse(key, fmt::format("names {}, which is no file that can be read", value));
  std::string name = fmt::format("{}@{}", file.stem().string(), hash);
  settings.held_files[name] = file;
  return name;
}

}  // namespace

void name_held_files(Settings& settings, const RunOptions& options) {
  for (const auto& [held, setting] : settings.schema().settings) {
    if (!setting.is_held) continue;
    // A list, such as the ensemble's models, may have plain names too.
    const bool has_names = settings.entries().at(held).is_list;
    for (const std::string& key : {held, "sweep." + held}) {
      if (!settings.has(key)) continue;
      Settings::Entry entry = settings.entries().at(key);
      for (Settings::Scalar& scalar : entry.values) {
        auto* value = std::get_if<std::string>(&scalar);
        if (value == nullptr || value->empty() ||
            (has_names && value->find_first_of("./@") == std::string::npos))
          continue;
        *value = held_name(settings, key, *value, options);
      }
      if (entry.values != settings.entries().at(key).values)
        settings.apply_assignment(fmt::format("{}={}", key, to_toml(entry)), entry.origin);
    }
  }
}

void store_held_files(const Settings& settings, const WeightStore& store, Record& record) {
  for (const auto& [name, file] : settings.held_files) {
    const std::string hash = store.put(read_whole_file(file));
    if (hash != hash_in(name)) throw InputError("{} has changed since the run started", file);
    record.measurements["held_files"].append(
        {{"name", name.substr(0, name.rfind('@'))}, {"sha256", hash}});
  }
}

}  // namespace fedbench
