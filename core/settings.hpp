// A run's settings, by dotted key. Each layer overrides those before it: the schema's defaults, the
// preset, --config and --set.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/schema.hpp"

namespace fedbench {

/// Every error is an InputError that names the key, its value, and the layer that it came from.
class Settings {
 public:
  using Scalar = std::variant<bool, std::int64_t, double, std::string>;
  struct Entry {
    std::vector<Scalar> values;  ///< Exactly one, unless this is a list.
    bool is_list = false;
    std::string origin;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;
  static constexpr const char* kCommandLine = "the command line";  ///< An origin.

  /// The schema's defaults or, with `as_before`, the values of a record that lacks every key.
  explicit Settings(Schema schema, bool as_before = false);
  /// The keys of a TOML text, such as a record's configuration, with no limits.
  explicit Settings(std::string_view toml);

  void apply_toml(std::string_view toml, const std::string& origin);
  void apply_file(const std::filesystem::path& file);
  /// "KEY=VALUE". The value is TOML, and a bare word is a string.
  void apply_assignment(std::string_view assignment, const std::string& origin = kCommandLine);
  /// Holds every value against its declared limits, so the getters need not.
  void check() const;

  [[nodiscard]] bool has(std::string_view key) const { return entries_.contains(key); }
  [[nodiscard]] bool flag(std::string_view key) const { return value<bool>(key); }
  [[nodiscard]] int integer(std::string_view key) const;
  [[nodiscard]] double real(std::string_view key) const { return value<double>(key); }
  /// A text setting also takes a number, as `model.trainable = 2`, and gives it as text.
  [[nodiscard]] std::string text(std::string_view key) const { return value<std::string>(key); }
  // These take a single value as a list of one.
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] std::vector<int> integers(std::string_view key) const;
  [[nodiscard]] std::vector<double> reals(std::string_view key) const;
  [[nodiscard]] bool lists(std::string_view key, std::string_view text) const;
  [[nodiscard]] std::uint64_t seed() const { return value<std::int64_t>("seed"); }

  /// The file that a held setting's value stands for; empty if it is a plain name.
  [[nodiscard]] std::filesystem::path file_of(const std::string& value) const {
    return held_files.contains(value) ? held_files.at(value) : "";
  }
  std::map<std::string, std::string> held_files;  ///< The runner fills it.

  /// Whether the value comes from neither the defaults nor the preset.
  [[nodiscard]] bool is_given(std::string_view key) const;
  [[nodiscard]] bool is_typed(std::string_view key) const;
  /// Throws, for a value that a check of the caller's own has refused: "must not be 0".
  [[noreturn]] void refuse(std::string_view key, std::string_view why) const;

  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] const Schema& schema() const { return *schema_; }
  /// A line of "KEY = VALUE" for each setting, less those that are not listed and not changed.
  [[nodiscard]] std::string toml() const;

 private:
  /// `origin` says who asks, for the error.
  [[nodiscard]] const Entry& entry(std::string_view key,
                                   std::string_view origin = "the suite") const;
  void apply(const Entries& layer);
  void check_value(const Setting& setting, const Scalar& value) const;

  template <class T>
  [[nodiscard]] const T& value(std::string_view key) const {
    const Entry& held = entry(key);
    const T* typed = held.is_list ? nullptr : std::get_if<T>(held.values.data());
    if (typed == nullptr) refuse(key, "is not of the type that the suite reads");
    return *typed;
  }

  std::shared_ptr<const Schema> schema_ = std::make_shared<Schema>();
  Entries entries_;
};

}  // namespace fedbench
