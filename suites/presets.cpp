#include "suites/presets.hpp"

#include <filesystem>
#include <utility>

namespace fedbench {

std::vector<Preset> embedded_presets(std::string_view suite) {
  const std::vector<std::pair<std::filesystem::path, std::string_view>> files{
#include "embedded_toml.inc"
  };
  std::vector<Preset> presets;
  for (const auto& [path, toml] : files) {
    if (*path.begin() == suite) presets.push_back({path.stem(), toml});
  }
  return presets;
}

}  // namespace fedbench
