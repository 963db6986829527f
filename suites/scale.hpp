// The settings `scale.*`, which size a study for a machine.
#pragma once

#include <fmt/format.h>

#include "core/settings.hpp"

namespace fedbench {

/// `what` ends the sentence "It multiplies ...".
inline void declare_scale(Schema& schema, const std::string& what) {
  schema.add({Setting("scale.size", "1", "Multiplies " + what + ".").range(1),
              Setting("scale.ranks", "1", "Multiplies scale.size. --weak sets it to the ranks.")
                  .range(1)});
}

/// The setting `key` times scale.size and scale.ranks. No rank count enters here, so that a record
/// repeats its work on any number of ranks.
inline int read_scaled(const Settings& settings, const std::string& key) {
  const double most = settings.schema().settings.at(key).most;
  const int count = settings.integer(key);
  const int size = settings.integer("scale.size");
  const int ranks = settings.integer("scale.ranks");
  if (const double scaled = 1.0 * count * size * ranks; scaled > most) {
    settings.refuse("scale.size",
                    fmt::format("and scale.ranks = {} raise {} from {} to {:.0f}, past its limit "
                                "of {:.0f}",
                                ranks, key, count, scaled, most));
  }
  return count * size * ranks;
}

}  // namespace fedbench
