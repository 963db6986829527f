// One file of a checkpoint: flat arrays by name. Names and types are part of the record's format,
// so state goes in field by field and never as the bytes of a struct. See docs/checkpoints.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "record/weight_store.hpp"

namespace fedbench {

/// A getter throws InputError for a name that is missing, or has another type or length.
class Snapshot {
 public:
  /// Of double, std::int64_t, float or std::int32_t.
  template <class T>
  void put(const std::string& name, std::vector<T> values) {
    arrays_[name] = std::move(values);
  }
  void put_integer(const std::string& name, std::int64_t value) { put(name, std::vector{value}); }
  void put_real(const std::string& name, double value) { put(name, std::vector{value}); }
  /// None may hold a line break.
  void put_lines(const std::string& name, const std::vector<std::string>& lines);

  [[nodiscard]] bool has(std::string_view name) const { return arrays_.contains(name); }
  template <class T>
  [[nodiscard]] const std::vector<T>& get(std::string_view name) const {
    const auto found = arrays_.find(name);
    const auto* values = found == arrays_.end() ? nullptr : get_if<std::vector<T>>(&found->second);
    if (values == nullptr) refuse(name);
    return *values;
  }
  template <class T>
  [[nodiscard]] const std::vector<T>& get(std::string_view name, std::size_t count) const {
    if (get<T>(name).size() != count) refuse(name);
    return get<T>(name);
  }
  [[nodiscard]] std::int64_t integer(std::string_view name) const {
    return get<std::int64_t>(name, 1).front();
  }
  [[nodiscard]] double real(std::string_view name) const { return get<double>(name, 1).front(); }
  [[nodiscard]] std::vector<std::string> lines(std::string_view name) const;
  /// Throws, for an array that a check of the caller's own has refused.
  [[noreturn]] static void refuse(std::string_view name);

  /// Of its arrays.
  [[nodiscard]] std::size_t bytes() const;
  /// Writes a safetensors file, and returns its hash.
  [[nodiscard]] std::string store(const WeightStore& files) const;
  static Snapshot load(const WeightStore& files, std::string_view sha256);

 private:
  /// The widest first, which is also their order in the file, so that each is aligned there.
  using Array = std::variant<std::vector<double>, std::vector<std::int64_t>, std::vector<float>,
                             std::vector<std::int32_t>, std::vector<char>>;

  std::map<std::string, Array, std::less<>> arrays_;
};

/// Takes consecutive pieces off one of a snapshot's arrays.
template <class T>
class Pieces {
 public:
  Pieces(const Snapshot& snapshot, std::string_view name)
      : name_(name), left_(snapshot.get<T>(name)) {}

  std::vector<T> take(std::size_t count) {
    const std::span<const T> piece = cut(count);
    return {piece.begin(), piece.end()};
  }
  T next() { return cut(1).front(); }

 private:
  std::span<const T> cut(std::size_t count) {
    if (count > left_.size()) Snapshot::refuse(name_);
    return std::exchange(left_, left_.subspan(count)).first(count);
  }

  std::string name_;
  std::span<const T> left_;
};

}  // namespace fedbench
