#include "runtime/private_names.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <regex>

#include "core/settings.hpp"

namespace fedbench {
namespace {

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string user_name() {
  std::string name = environment_value("USER");
  const passwd* account = name.empty() ? getpwuid(getuid()) : nullptr;
  return account == nullptr ? name : account->pw_name;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string without_user(std::string text) {
  const std::string home = std::filesystem::path(environment_value("HOME")) / "";
  const std::string user = user_name();
  text += '/';  // A path may end with the name.
  if (home.size() > 1) {
    if (text.starts_with(home)) text.replace(0, home.size(), "~/");
    for (const std::string before : {" ", "\"", "'", ":"})
      replace_all(text, before + home, before + "~/");
  }
  for (const char* after : {"/", "\""}) {
    if (!user.empty()) replace_all(text, '/' + user + after, std::string("/$USER") + after);
  }
  text.pop_back();
  return text;
}

/// Passes each text that may hold a path through `masked`.
void mask_paths(Record& record, const std::function<std::string(std::string)>& masked) {
  if (!record.synthetic && record.error.find(" (rank ") != std::string::npos) {
    record.error = "a file of the data changed, or could not be read; the job's output names it";
  }
  for (std::string* text : {&record.data, &record.config, &record.error}) *text = masked(*text);
  for (std::string& note : record.notes) note = masked(note);
  if (record.measurements.contains("sessions")) {
    std::vector<Column> columns = record.table("sessions").columns();
    for (Column& column : columns) {
      if (column.name != "changes") continue;
      for (std::string& text : std::get<std::vector<std::string>>(column.values))
        text = masked(text);
    }
    record.measurements["sessions"] = Table(std::move(columns));
  }
  if (!record.measurements.contains("provenance")) return;
  // Release 0.1.0 kept the job's user, group, account and name.
  const std::regex private_key(R"(env\.SLURM_JOB_(?!ID|NUM_NODES|NODELIST|PARTITION|CPUS|GPUS).*)");
  Table provenance;
  const Table& all = record.table("provenance");
  for (std::size_t row = 0; row < all.rows(); ++row) {
    const std::string& key = all.texts("key")[row];
    if (std::regex_match(key, private_key)) continue;
    provenance.append({{"key", key}, {"value", masked(all.texts("value")[row])}});
  }
  record.measurements["provenance"] = std::move(provenance);
}

/// The reader's name, and what the record shows of its writer's: home folders, and the job's user
/// and account. Each has its placeholder.
std::map<std::string, std::string> private_words(const Record& record) {
  std::map<std::string, std::string> words{{user_name(), "$USER"}};
  std::string paths = record.data + '\n' + record.config;
  if (record.measurements.contains("provenance")) {
    const Table& provenance = record.table("provenance");
    for (std::size_t row = 0; row < provenance.rows(); ++row) {
      const std::string& key = provenance.texts("key")[row];
      const std::string& value = provenance.texts("value")[row];
      if (key == "env.SLURM_JOB_USER") words[value] = "$USER";
      if (key == "env.SLURM_JOB_ACCOUNT") words.try_emplace(value, "$ACCOUNT");
      paths += '\n' + value;
    }
  }
  const std::regex home(R"(/home/([\w.@-]{0,255}\w))");
  for (std::sregex_iterator at(paths.begin(), paths.end(), home), end; at != end; ++at) {
    words[(*at)[1]] = "$USER";
  }
  words.erase("");
  return words;
}

}  // namespace

void leave_out_private_names(Record& record) {
  const Settings settings(record.config);
  if (settings.entries().contains("record.names") && !settings.flag("record.names")) {
    mask_paths(record, without_user);
  }
}

void leave_out_released_names(Record& record) {
  if (Settings(record.config).entries().contains("record.names")) return;
  const std::map<std::string, std::string> words = private_words(record);
  mask_paths(record, [&words](std::string text) {
    // Backwards, so that "ann.lee" is replaced before "ann".
    for (auto word = words.rbegin(); word != words.rend(); ++word) {
      const std::string name = '/' + word->first;
      for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; ++at) {
        if (std::isalnum(static_cast<unsigned char>(text[at + name.size()])) != 0) continue;
        text.replace(at + 1, word->first.size(), word->second);
      }
    }
    return text;
  });
  for (Tables* tables : {&record.results, &record.measurements}) {
    for (auto& [name, table] : *tables) {
      if (name != "predictions" && name != "images") continue;
      std::vector<Column> columns = table.columns();
      std::erase_if(columns, [](const Column& column) { return column.name == "name"; });
      table = Table(std::move(columns));
    }
  }
}

std::string path_for_this_user(std::string path) {
  path += '/';
  if (path.starts_with("~/"))
    path = std::filesystem::path(environment_value("HOME")) / path.substr(2);
  replace_all(path, "/$USER/", '/' + user_name() + '/');
  path.pop_back();
  return path;
}

}  // namespace fedbench
