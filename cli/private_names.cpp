#include "cli/private_names.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "suites/settings.hpp"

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

}  // namespace

void leave_out_private_names(Record& record) {
  const Settings settings(record.config);
  if (!settings.entries().contains("record.names") || settings.flag("record.names")) return;
  if (!record.synthetic && record.error.find(" (rank ") != std::string::npos) {
    record.error = "a file of the data changed, or could not be read; the job's output names it";
  }
  for (std::string* text : {&record.data, &record.config, &record.error})
    *text = without_user(*text);
  for (std::string& note : record.notes) note = without_user(note);
  if (!record.measurements.contains("provenance")) return;
  Table provenance;
  const Table& all = record.table("provenance");
  for (std::size_t row = 0; row < all.rows(); ++row) {
    provenance.append(
        {{"key", all.texts("key")[row]}, {"value", without_user(all.texts("value")[row])}});
  }
  record.measurements["provenance"] = std::move(provenance);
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
