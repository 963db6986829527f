// The settings `scale.*`, which size a study for a machine.
#pragma once

#include <fmt/format.h>

#include <string_view>

#include "suites/settings.hpp"

namespace fedbench {

/// The setting `key` times scale.size and scale.ranks. No rank count enters here, so that a record
/// repeats its work on any number of ranks.
inline int read_scaled(const Settings& settings, std::string_view key, int least, int most) {
  const int count = settings.integer(key, least, most);
  const int size = settings.integer("scale.size", 1);
  const int ranks = settings.integer("scale.ranks", 1);
  if (const double scaled = 1.0 * count * size * ranks; scaled > most) {
    settings.refuse("scale.size",
                    fmt::format("and scale.ranks = {} raise {} from {} to {:.0f}, past its limit "
                                "of {}",
                                ranks, key, count, scaled, most));
  }
  return count * size * ranks;
}

}  // namespace fedbench
