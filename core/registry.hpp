// Named parts, such as models, strategies and suites, each of which adds itself from its own file.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.hpp"

namespace fedbench {

/// A static object of this type registers one T, which has a `name` and a `kKind` such as "model".
/// The table must not change during a run.
template <class T>
class Registry {
 public:
  explicit Registry(const T& entry) {
    if (!table().emplace(entry.name, entry).second) {
      throw std::logic_error(fmt::format("the {} {} is registered twice", T::kKind, entry.name));
    }
  }

  /// For a part that serves one run.
  static void remove(const std::string& name) { table().erase(name); }

  /// All the parts, sorted by name, so that the order does not depend on the linker.
  static auto all() { return std::views::values(std::as_const(table())); }

  /// Throws InputError, naming the choices, for an unknown name.
  static const T& find(std::string_view name) {
    if (const auto found = table().find(name); found != table().end()) return found->second;
    throw InputError("unknown {} \"{}\": use {}", T::kKind, name,
                     fmt::join(std::views::keys(table()), ", "));
  }

 private:
  static auto& table() {
    static std::map<std::string, T, std::less<>> entries;
    return entries;
  }
};

}  // namespace fedbench
