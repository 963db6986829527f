// Allocates and fills the operands of an op case.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/device.hpp"
#include "kernels/verify/operand.hpp"

namespace fedbench {

using Numbers = std::vector<float>;

/// The tolerance of a float32 result, after float32 arithmetic in any order.
inline constexpr double kFloatTolerance = 2e-5;
/// One unit in the last place.
inline constexpr double kBfloat16Tolerance = 0x1p-7;
inline constexpr double kExact = 0;

enum class Layout : std::uint8_t {
  packed,
  sliced,       ///< Each view has a stride of its own, and every row is 16-byte aligned.
  odd_inputs,   ///< Sliced, and the rows of views that are only read have no alignment.
  odd_outputs,  ///< Sliced, and the rows of views that are written have no alignment.
};

/// Row strides, by the name of the view.
using Strides = std::map<std::string, int>;

enum class Addend : std::uint8_t { none, separate, aliased };

struct Sum {
  View addend;
  View result;
};

/// An operand that is written lies between two guard zones. One that is only read ends with its
/// allocation, so that a sanitizer sees any read past its end.
class OperandMaker {
 public:
  OperandMaker(Stream& stream, RandomKey key) : stream_(stream), key_(key) {}

  [[nodiscard]] Precision precision() const { return stream_.options().precision; }
  [[nodiscard]] Element element() const { return activation_element(precision()); }
  /// The tolerance of a result that is stored as element().
  [[nodiscard]] double tolerance() const;

  /// The next `count` seeded numbers, in [low, high).
  Numbers uniform(std::int64_t count, float low = -1, float high = 1);
  /// Rounds the values to element().
  [[nodiscard]] Numbers rounded(Numbers values) const;

  /// Sets the layout or the strides of the views that are made from here on, which hold element().
  void use(Layout layout) { layout_ = layout; }
  void use(Strides strides) { strides_ = std::move(strides); }
  View input(std::string name, const Shape& shape, const Numbers& values);
  View input(std::string name, const Shape& shape);
  View output(std::string name, const Shape& shape, double tolerance);
  View updated(std::string name, const Shape& shape, double tolerance);
  View updated(std::string name, const Shape& shape, const Numbers& values, double tolerance);
  Sum sum(std::string name, const Shape& shape, Addend addend);

  template <class T>
  const T* input(std::string name, const std::vector<T>& values) {
    const auto* bytes = static_cast<const void*>(values.data());
    return static_cast<const T*>(place(std::move(name), flat<T>(values.size()), bytes, {}));
  }
  template <class T>
  T* updated(std::string name, const std::vector<T>& values, double tolerance) {
    const Region region = flat<T>(values.size());
    return static_cast<T*>(place(std::move(name), region, values.data(), {{region, tolerance}}));
  }
  /// Makes a flat output, of which the op must write only the values from `first` on.
  template <class T>
  T* output(std::string name, std::size_t count, double tolerance, std::size_t first = 0) {
    Region written = flat<T>(count - first);
    written.offset = first * sizeof(T);
    return static_cast<T*>(place(std::move(name), flat<T>(count), nullptr, {{written, tolerance}}));
  }
  Feed* feed(const Feed& value);

  std::vector<Operand> take() && { return std::move(operands_); }

 private:
  template <class T>
  static Region flat(std::size_t count) {
    if constexpr (std::is_same_v<T, float>) return {.scalar = Scalar::float32, .columns = count};
    if constexpr (std::is_same_v<T, double>) return {.scalar = Scalar::float64, .columns = count};
    if constexpr (std::is_same_v<T, Bfloat16>)
      return {.scalar = Scalar::bfloat16, .columns = count};
    if constexpr (sizeof(T) == 8) return {.scalar = Scalar::int64, .columns = count};
    if constexpr (sizeof(T) == 4) return {.scalar = Scalar::int32, .columns = count};
    return {.scalar = Scalar::uint8, .columns = count * sizeof(T)};
  }

  [[nodiscard]] Region matrix(const std::string& name, const Shape& shape, bool written) const;
  View place_view(std::string name, const Region& region, const Numbers& values,
                  std::vector<Result> results);
  /// Uploads packed `values` into the region, or kPoison if null. Returns the region's address.
  void* place(std::string name, Region region, const void* values, std::vector<Result> results);

  Stream& stream_;
  RandomKey key_;
  std::uint64_t drawn_ = 0;
  Layout layout_ = Layout::packed;
  Strides strides_;
  std::vector<Operand> operands_;
};

}  // namespace fedbench
