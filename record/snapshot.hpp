// One file of a checkpoint: flat arrays by name. Names and types are part of the record's format,
// so state goes in field by field and never as the bytes of a struct. See docs/repeatability.md.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/device.hpp"
#include "record/weight_store.hpp"

namespace fedbench {

class Archive;

/// Visits each field of some state, in one order. The same function saves and restores it.
using Fields = std::function<void(Archive&)>;

class Snapshot {
 public:
  static Snapshot of(const Fields& fields);
  /// Throws InputError for an array that is missing, too short or of another type.
  void restore(const Fields& fields) const;
  /// Throws that error, for an array that a check of the caller's own has refused.
  [[noreturn]] static void refuse(std::string_view name);

  /// The bytes of all its arrays.
  [[nodiscard]] std::size_t bytes() const;
  /// Writes a safetensors file, and returns its hash.
  [[nodiscard]] std::string store(const WeightStore& files) const;
  static Snapshot load(const WeightStore& files, std::string_view sha256);

 private:
  friend class Archive;
  /// The widest first, which is also their order in the file, so that each is aligned there.
  using Array = std::variant<std::vector<double>, std::vector<std::int64_t>, std::vector<float>,
                             std::vector<std::int32_t>, std::vector<char>>;
  std::map<std::string, Array, std::less<>> arrays_;
};

/// Each call appends values to the array `name` or, when restoring, takes its next values. So a
/// loop over structs stores one array for each of their fields.
class Archive {
 public:
  [[nodiscard]] bool restoring() const { return saved_ == nullptr; }
  /// False only when restoring a checkpoint that lacks the array, as an older release's may.
  [[nodiscard]] bool has(std::string_view name) const {
    return !restoring() || restored_->arrays_.contains(name);
  }

  /// T is double, std::int64_t, float, std::int32_t or char.
  template <class T>
  void values(std::string_view name, std::span<T> values) {
    if (!restoring()) {
      auto found = saved_->arrays_.find(name);
      if (found == saved_->arrays_.end())
        found = saved_->arrays_.emplace(name, std::vector<T>()).first;
      auto& array = std::get<std::vector<T>>(found->second);
      array.insert(array.end(), values.begin(), values.end());
    } else if (!values.empty()) {
      if (left<T>(name).size() < values.size()) Snapshot::refuse(name);
      std::copy_n(left<T>(name).begin(), values.size(), values.begin());
      taken(name) += values.size();
    }
  }

  /// A vector that has `count` values once it is restored.
  template <class T>
  void values(std::string_view name, std::vector<T>& vector, std::size_t count) {
    if (restoring() && left<T>(name).size() < count) Snapshot::refuse(name);
    vector.resize(count);
    values(name, std::span(vector));
  }

  /// A vector that is the whole array.
  template <class T>
  void array(std::string_view name, std::vector<T>& vector) {
    values(name, vector, restoring() ? left<T>(name).size() : vector.size());
  }

  /// Values in device memory. It waits for the stream.
  template <class T>
  void on_device(std::string_view name, T* data, std::size_t count, Stream& stream) {
    if (count == 0) return;
    std::vector<T> host = restoring() ? std::vector<T>() : to_host(stream, data, count);
    values(name, host, count);
    if (restoring()) stream.upload(data, host.data(), count * sizeof(T));
    stream.synchronise();
  }

  // One number, bool or enum, stored as the type that the function names.
  void int32(std::string_view name, auto& value) { scalar<std::int32_t>(name, value); }
  void int64(std::string_view name, auto& value) { scalar<std::int64_t>(name, value); }
  void real(std::string_view name, double& value) { scalar<double>(name, value); }
  /// Text without a line break.
  void line(std::string_view name, std::string& text);

  /// Stores the container's size, or gives it that size.
  void size(std::string_view name, auto& container) {
    std::size_t count = container.size();
    int64(name, count);
    container.resize(count);
  }
  /// When restoring, gives the container one element for each value or line of the array `name`.
  void size_as(std::string_view name, auto& container) {
    if (restoring()) container.resize(length(name));
  }

 private:
  friend class Snapshot;
  Archive(Snapshot* saved, const Snapshot* restored) : saved_(saved), restored_(restored) {}

  template <class Stored, class T>
  void scalar(std::string_view name, T& value) {
    auto stored = static_cast<Stored>(value);
    values(name, std::span(&stored, 1));
    if (restoring()) value = static_cast<T>(stored);
  }

  /// The values that have not been taken yet.
  template <class T>
  std::span<const T> left(std::string_view name) {
    const auto found = restored_->arrays_.find(name);
    if (found == restored_->arrays_.end()) return {};
    const auto* array = std::get_if<std::vector<T>>(&found->second);
    if (array == nullptr) Snapshot::refuse(name);
    return std::span(*array).subspan(taken(name));
  }

  std::size_t& taken(std::string_view name) { return taken_[std::string(name)]; }
  [[nodiscard]] std::size_t length(std::string_view name) const;

  Snapshot* saved_;
  const Snapshot* restored_;
  std::map<std::string, std::size_t> taken_;
};

}  // namespace fedbench
