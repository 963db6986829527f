#include "record/record_claim.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.hpp"
#include "record/durable_file.hpp"
#include "record/record.hpp"
#include "record/weight_store.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_place(const fs::path& file, const std::error_code& error) {
  throw InputError("cannot write the record {}: {}; choose another place with --out", file.string(),
                   error.message());
}

/// Creates the weights' folder and its parents. Returns false if it was there already.
bool make_folders(const fs::path& file) {
  std::error_code error;
  const bool made = fs::create_directories(WeightStore(file).folder(), error);
  if (error) refuse_place(file, error);
  return made;
}

}  // namespace

std::string refusal_to_replace(const fs::path& file, bool force) {
  std::error_code ignored;
  const fs::file_status status = fs::status(file, ignored);
  if (!file.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    return fmt::format("--out needs the name of a file, such as run.h5, and {} is not one",
                       file.string());
  }
  if (!fs::exists(status)) return "";
  if (!force) {
    return fmt::format(
        "{} exists: give --resume to go on with it, --force to replace it, or another --out",
        file.string());
  }
  try {
    if (has_content(file)) (void)read_record(file);
  } catch (const InputError& error) {
    return fmt::format("{}\nA run replaces only a record of fedbench's: give another --out",
                       error.what());
  }
  return "";
}

bool has_content(const fs::path& file) {
  std::error_code absent;
  return fs::file_size(file, absent) > 0 && !absent;
}

fs::path draft_of(const fs::path& file) { return WeightStore(file).folder() / "new.h5"; }

fs::path latest_record(const fs::path& file) {
  std::error_code ignored;
  const fs::path draft = draft_of(file);
  return fs::exists(draft, ignored) && !lacks_scores(read_record(draft).status) ? draft : file;
}

RecordClaim::RecordClaim(const fs::path& file, bool force) {
  const auto check_name = [&](bool may_replace) {
    if (std::string refusal = refusal_to_replace(file, may_replace); !refusal.empty())
      throw InputError(refusal);
  };
  std::error_code ignored;
  if (!file.has_filename() || fs::is_directory(file, ignored)) check_name(force);
  make_folders(file);
  const fs::path folder = WeightStore(file).folder();
  try {
    lock_.emplace(folder, file.string());
  } catch (const std::system_error& error) {
    refuse_place(file, error.code());
  }
  // Check only under the lock, since its last holder may have written the file just now.
  check_name(force);
  const fs::path parent = folder.has_parent_path() ? folder.parent_path() : ".";
  if (access(parent.c_str(), W_OK) != 0) refuse_place(file, {errno, std::generic_category()});
  // Remove the partial files of a run that was killed while it wrote the record.
  for (const fs::path& record : {parent / file.filename(), draft_of(file)}) {
    for (const auto& entry : fs::directory_iterator(record.parent_path(), ignored)) {
      if (target_of_partial(entry.path()) == record) fs::remove(entry, ignored);
    }
  }
}

fs::path reserve_record_name(const fs::path& folder, std::string_view stem) {
  for (int copy = 1;; ++copy) {
    fs::path file =
        folder / (copy == 1 ? fmt::format("{}.h5", stem) : fmt::format("{}-{}.h5", stem, copy));
    std::error_code ignored;
    if (!fs::exists(file, ignored) && make_folders(file)) return file;
  }
}

}  // namespace fedbench
