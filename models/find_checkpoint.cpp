// Finds a model's weights in a folder of downloads.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>

#include "core/error.hpp"
#include "models/weights.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

/// Whether a file or folder is called NAME or NAME.anything, perhaps after the prefix
/// models--OWNER-- of the Hugging Face cache.
bool is_named_for(const fs::path& path, const Architecture& architecture) {
  std::string name = lower_case(path.filename());
  if (name.starts_with("models--")) name.erase(0, name.rfind("--") + 2);
  name = name.substr(0, name.find('.'));
  return name == architecture.name || name == architecture.checkpoint_name();
}

struct Search {
  const Architecture& architecture;
  std::map<fs::path, std::string> found;  ///< Keyed by link target, so that a file counts once.
  std::set<std::string> pickles;          ///< PyTorch's own format, which we cannot read.

  void add_file(const fs::path& file) {
    const std::string extension = lower_case(file.extension());
    if (file.filename().string().starts_with('.')) return;
    if (extension == ".safetensors") found.emplace(fs::weakly_canonical(file), file);
    if (extension == ".pth" || extension == ".pt" || extension == ".bin") pickles.insert(file);
  }

  /// The Hugging Face cache has a folder for each revision, and names the current one in refs/main.
  void add_model_folder(const fs::path& folder) {
    std::string current;
    std::ifstream(folder / "refs" / "main") >> current;
    for (const fs::path& entry : fs::directory_iterator(folder)) add_file(entry);
    if (!fs::is_directory(folder / "snapshots")) return;
    for (const fs::path& revision : fs::directory_iterator(folder / "snapshots")) {
      if (!fs::is_directory(revision) || (!current.empty() && revision.filename() != current)) {
        continue;
      }
      for (const fs::path& entry : fs::directory_iterator(revision)) add_file(entry);
    }
  }

  void add_entries(const fs::path& folder) {
    if (!fs::is_directory(folder)) return;
    for (const fs::path& entry : fs::directory_iterator(folder)) {
      if (!is_named_for(entry, architecture)) continue;
      fs::is_directory(entry) ? add_model_folder(entry) : add_file(entry);
    }
  }
};

}  // namespace

void require_own_normalisation(const fs::path& file, const Architecture& architecture) {
  if (architecture.timm_name != "inception_v3" ||
      lower_case(file).find("inception_v3.gluon") == std::string::npos)
    return;
  throw InputError(
      "{} was trained with another normalisation than the other inception_v3 checkpoints, and than "
      "fedbench's: use inception_v3.tf_in1k or inception_v3.tv_in1k",
      file.string());
}

std::optional<fs::path> find_checkpoint(const fs::path& folder, const Architecture& architecture) {
  Search search{architecture};
  try {
    if (!fs::is_directory(folder)) {
      throw InputError("{} is not a folder of checkpoints", folder.string());
    }
    for (const fs::path& place : {folder, folder / "timm", folder / "hub"})
      search.add_entries(place);
    if (search.found.empty() && is_named_for(fs::canonical(folder), architecture)) {
      search.add_model_folder(folder);
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("{}: {}", error.path1().string(), error.code().message());
  }
  std::set<std::string> files;
  for (const auto& each : search.found) files.insert(each.second);
  if (files.size() > 1) {
    throw InputError("{} has several checkpoints for {}; keep one of {}", folder.string(),
                     architecture.name, fmt::join(files, ", "));
  }
  if (!files.empty()) {
    require_own_normalisation(*files.begin(), architecture);
    return *files.begin();
  }
  if (search.pickles.empty()) return std::nullopt;
  throw InputError("{} is in PyTorch's own format: save it as safetensors",
                   *search.pickles.begin());
}

}  // namespace fedbench
