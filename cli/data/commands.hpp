// `fedbench data`. Its subcommands end as those of cli/commands.hpp do.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fedbench {

struct FetchOptions {
  std::string name;
  std::string mirror;  ///< If given, no other address is asked.
};
void fetch_command(const FetchOptions& options);

struct InspectOptions {
  std::filesystem::path data;
  std::string kind;                      ///< The name of a DataKind; empty to guess.
  std::vector<std::string> assignments;  ///< Settings of a suite that reads such data.
};
void inspect_command(const InspectOptions& options);

}  // namespace fedbench
