// A setting is declared once: its default, its limits, its help, and when it has an effect.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace fedbench {

class Settings;

/// Setting("rounds", "5", "The rounds of training.").range(1, 1000)
struct Setting {
  /// Something without which the setting has no effect.
  struct Condition {
    std::string text;  ///< It ends the sentence "It needs ...".
    std::function<bool(const Settings&, bool has_data)> met;
  };

  /// The default is TOML, and gives the setting its type: 5, 5.0, 'five', true or a list.
  Setting(std::string name, std::string default_toml, std::string help_line)
      : key(std::move(name)), usual(std::move(default_toml)), help(std::move(help_line)) {}

  // Limits hold for each value of a list.
  Setting& range(double low, double high = HUGE_VAL);
  /// Limits the value to (0, high].
  Setting& positive(double high = HUGE_VAL);
  /// Limits the value to [0, 1).
  Setting& below_one();
  /// A list of whole numbers.
  Setting& whole(double low, double high = HUGE_VAL);
  Setting& one_of(std::vector<std::string> words);
  /// A list with no value twice.
  Setting& distinct();
  /// The values along one axis of a study: distinct, and at least one.
  Setting& axis();

  Setting& needs(Condition condition);
  /// The setting `other` must be `value`, or be a list that has it.
  Setting& when(const std::string& other, const std::string& value);
  Setting& unless(const std::string& other, const std::string& value);
  /// Whether the run must have --data, or must not.
  Setting& with_data(bool wanted = true);

  /// What runs did before the setting existed, for records that lack it. Else that is the default.
  Setting& was(std::string toml);
  /// It changes no result, so a resumed run may change it.
  Setting& operational();
  /// A path, in which "~/" and "$USER" are expanded.
  Setting& path();
  /// Its values may be paths of files that a record then holds: see runtime/held_files.hpp.
  Setting& held();

  /// Such as "from 1 to 1000"; empty if any value of its type will do.
  [[nodiscard]] std::string limits() const;
  [[nodiscard]] bool allows(double number) const;

  std::string key;
  std::string usual;
  std::string help;
  std::string earlier;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  bool excludes_least = false;
  bool excludes_most = false;
  bool is_whole = false;
  bool is_distinct = false;
  bool is_axis = false;
  bool is_path = false;
  bool is_held = false;
  bool changes_results = true;
  bool is_listed = true;  ///< If not, it is printed and recorded only once it is changed.
  std::vector<std::string> choices;
  std::vector<Condition> conditions;
};

/// A suite's settings.
struct Schema {
  Schema& add(const std::vector<Setting>& more);
  /// Lets a suite give a shared setting its own default or limits.
  Setting& operator[](const std::string& key) { return settings.at(key); }

  std::map<std::string, Setting, std::less<>> settings;
  /// Each runs once the user's values are in, and sets a default that follows from other settings.
  std::vector<std::function<void(Settings&)>> derivations;
};

}  // namespace fedbench
