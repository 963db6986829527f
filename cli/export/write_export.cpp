#include <fmt/format.h>

#include <system_error>

#include "cli/export/export_files.hpp"
#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "record/durable_file.hpp"

namespace fedbench {

void write_export(const std::vector<ExportFile>& files, const std::filesystem::path& folder,
                  bool force, const std::filesystem::path& data) {
  std::error_code error;
  for (const ExportFile& file : files) {
    if (std::filesystem::equivalent(folder / file.name, data, error)) {
      throw InputError("{} is the run's data: give another folder", data.string());
    }
    if (force || !std::filesystem::exists(folder / file.name, error)) continue;
    throw InputError("{} exists: give --force to replace it, or another folder",
                     (folder / file.name).string());
  }
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
  }
  for (const ExportFile& file : files) {
    replace_durably(folder / file.name, file.content());
    fmt::print("{}\n", printable((folder / file.name).string()));
  }
}

}  // namespace fedbench
