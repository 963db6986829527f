// Holds a resource estimate against the machines that the ranks were started on.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mpi/world.hpp"
#include "runtime/fit.hpp"
#include "runtime/progress.hpp"

namespace fedbench {

/// Every rank calls it.
Layout started_layout(const World& world, const DeviceInfo& device, int threads);

/// A study's needs, and those of the program itself.
Needs all_needs(Needs needs, const Layout& layout);

struct RunPlaces {
  std::filesystem::path record;
  std::filesystem::path scratch;
  /// It goes on from a checkpoint, so what its first round needed may be needed no more.
  bool resumes = false;
};

/// What rank 0 asks of the record's disk.
Claim claim_on_disk(const Needs& needs, const std::filesystem::path& record);
/// Every rank calls it, and gets the same answer.
Fit judge_ranks(const Needs& needs, const Layout& layout, const World& world,
                const RunPlaces& places);
/// Throws an InputError of them all, if there are any.
void refuse_for(const std::vector<std::string>& refusals);

/// For a real run: warns of what may not fit, and throws InputError on every rank for what cannot.
void require_fit(const Needs& needs, const Layout& layout, const World& world,
                 const RunPlaces& places, Progress& progress);

}  // namespace fedbench
