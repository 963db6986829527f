// A run's settings, by dotted key. Each layer overrides those before it:
//   suites/common.toml, suites/SUITE/defaults.toml, suites/SUITE/presets/PRESET.toml, --config,
//   --set
// The first two declare every key, and its type by its value. They and the presets are compiled in.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/device.hpp"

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
  static constexpr const char* kCommandLine = "the command line";  ///< An origin.
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// Declares the keys of a TOML text, such as a record's configuration.
  explicit Settings(std::string_view toml);
  /// A suite's defaults under one of its presets.
  static Settings preset(std::string_view suite, std::string_view name);
  /// The same, with the values of suites/unrecorded.toml: those of a record that lacks the key.
  static Settings unrecorded(std::string_view suite, std::string_view preset_name);

  /// Only `kernel.OP` for each op, at its default. Every preset has these keys too.
  static Settings kernels_alone();

  void apply_file(const std::filesystem::path& file);
  /// "KEY=VALUE". The value is TOML, and a bare word is a string.
  void apply_assignment(std::string_view assignment, const std::string& origin = kCommandLine);

  [[nodiscard]] bool flag(std::string_view key) const;
  /// The limits are allowed values.
  [[nodiscard]] int integer(std::string_view key, int least,
                            int most = std::numeric_limits<int>::max()) const;
  [[nodiscard]] double real(std::string_view key, double least,
                            double most = std::numeric_limits<double>::max()) const;
  /// Above 0.
  [[nodiscard]] double positive(std::string_view key,
                                double most = std::numeric_limits<double>::max()) const;
  /// A text setting also takes a number, as `model.trainable = 2`, and gives it as text.
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::string choice(std::string_view key,
                                   std::initializer_list<std::string_view> choices) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  /// Lists, with each value checked as above. They may be empty, and may repeat a value.
  [[nodiscard]] std::vector<int> integers(std::string_view key, int least,
                                          int most = std::numeric_limits<int>::max()) const;
  [[nodiscard]] std::vector<double> reals(std::string_view key, double least,
                                          double most = std::numeric_limits<double>::max()) const;
  [[nodiscard]] std::vector<std::string> choices(
      std::string_view key, std::initializer_list<std::string_view> allowed) const;
  /// Refuses a list that has a value twice, such as 1 and 1.0.
  void require_distinct(std::string_view key) const;
  /// For the values along one axis of a study: also refuses an empty list.
  void require_axis(std::string_view key) const;

  /// Throws, for a value that a check of the caller's own has refused: "must not be 0".
  [[noreturn]] void refuse(std::string_view key, std::string_view why) const;

  /// From `seed`.
  [[nodiscard]] std::uint64_t seed() const;
  /// From each `kernel.OP` that is not the default.
  [[nodiscard]] KernelChoice kernels() const;
  /// From `precision`. "auto" is `gpu_precision` on a GPU, in the suites that have it; else fp32.
  [[nodiscard]] Precision precision(DeviceKind device) const;
  /// From those, `deterministic`, `cuda_graphs`, `threads_per_job` and `run.recompute`, for a
  /// device that so many ranks share.
  [[nodiscard]] StreamOptions stream_options(const DeviceInfo& device = {}, int ranks = 1) const;

  [[nodiscard]] const Entries& entries() const { return entries_; }
  /// It leaves out the kernels that are the default.
  [[nodiscard]] std::string toml() const;

 private:
  /// `origin` is who asks, for the error.
  [[nodiscard]] const Entry& entry(std::string_view key,
                                   std::string_view origin = "the suite") const;
  template <class T>
  [[nodiscard]] const T& value(std::string_view key) const;
  void apply(const Entries& layer);

  Entries entries_;
};

}  // namespace fedbench
