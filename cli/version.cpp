#include "cli/version.hpp"

#include <fmt/format.h>

#include "core/text_table.hpp"
#include "datasets/libraries.hpp"
#include "kernels/devices/devices.hpp"
#include "mpi/world.hpp"
#include "record/build_info.hpp"
#include "record/provenance.hpp"

namespace fedbench {

std::string version_text() {
  std::map<std::string, std::string> libraries = dataset_libraries();
  libraries["MPI"] = World::library_version();
  libraries["HDF5"] = hdf5_version();
  std::vector<TextRow> back_ends;
  const auto add = [&](const char* kind, const ChosenDevice& chosen) {
    back_ends.push_back({kind, chosen.device ? chosen.device->info().model : chosen.reason});
    if (chosen.device) libraries.merge(std::map(chosen.device->info().libraries));
  };
  add("cpu", choose_device("cpu"));
  add("cuda", gpu_if_usable());
  std::vector<TextRow> versions;
  versions.reserve(libraries.size());
  for (const auto& [name, version] : libraries) versions.push_back({name, version});
  const BuildInfo build = build_info();
  return fmt::format("fedbench {}\ncommit {}\n{}, {}\n\nBack ends\n{}\nLibraries\n{}",
                     build.version, build.commit, build.compiler, build.type,
                     align_columns(back_ends, 2), align_columns(versions, 2));
}

}  // namespace fedbench
