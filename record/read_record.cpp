#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "record/hdf5.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

using hdf5::checked;
using hdf5::Handle;

/// Deflate's best ratio. A column that claims a higher one is refused before it is allocated.
constexpr std::size_t kMaxCompression = 1032;

/// The error for a file that is undamaged, but that this program cannot read.
class Unsuitable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void require(bool condition, std::string_view name, std::string_view complaint) {
  if (!condition) throw std::runtime_error(fmt::format("\"{}\" {}", name, complaint));
}

void require_scalar(const Handle& space, const char* name) {
  require(H5Sget_simple_extent_npoints(*space) == 1, name, "is not a single value");
}

template <class T>
T read_attribute(hid_t object, const char* name, hid_t type) {
  require(checked(H5Aexists(object, name)) > 0, name, "is missing");
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  require_scalar(Handle(H5Aget_space(*attribute)), name);
  T value{};
  checked(H5Aread(*attribute, type, static_cast<void*>(&value)));
  return value;
}

std::string take_text(char* characters) {
  std::string text = characters == nullptr ? "" : characters;
  H5free_memory(characters);
  return text;
}

std::string read_text(hid_t object, const char* name) {
  return take_text(read_attribute<char*>(object, name, *hdf5::text_type(H5T_VARIABLE)));
}

std::int64_t read_integer(hid_t object, const char* name) {
  return read_attribute<std::int64_t>(object, name, H5T_NATIVE_INT64);
}

template <class T>
std::vector<T> read_values(hid_t dataset, hid_t type, std::size_t count) {
  std::vector<T> values(count);
  if (count == 0) return values;
  checked(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(values.data())));
  return values;
}

std::vector<std::string> read_texts(hid_t dataset, std::size_t rows, std::size_t width) {
  const auto padded = read_values<char>(dataset, *hdf5::text_type(width), rows * width);
  std::vector<std::string> texts(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    texts[row].assign(&padded[row * width], width);
    texts[row].erase(texts[row].find_last_not_of('\0') + 1);
  }
  return texts;
}

Column::Values read_column(hid_t group, const std::string& name) {
  const Handle dataset(H5Dopen2(group, name.c_str(), H5P_DEFAULT));
  const Handle space(H5Dget_space(*dataset));
  const Handle type(H5Dget_type(*dataset));
  require(H5Sget_simple_extent_ndims(*space) == 1, name, "is not a column");
  const std::size_t rows = checked(H5Sget_simple_extent_npoints(*space));
  const std::size_t width = H5Tget_size(*type);
  require(width > 0 && rows <= H5Dget_storage_size(*dataset) * kMaxCompression / width, name,
          "claims more rows than it holds");
  const H5T_class_t kind = H5Tget_class(*type);
  if (kind == H5T_INTEGER) return read_values<std::int64_t>(*dataset, H5T_NATIVE_INT64, rows);
  if (kind == H5T_FLOAT) return read_values<double>(*dataset, H5T_NATIVE_DOUBLE, rows);
  return read_texts(*dataset, rows, width);
}

std::vector<std::string> member_names(hid_t group, H5_index_t order) {
  H5G_info_t info{};
  checked(H5Gget_info(group, &info));
  std::vector<std::string> names;
  for (hsize_t index = 0; index < info.nlinks; ++index) {
    const auto get = [&](char* name, std::size_t size) {
      return checked(
          H5Lget_name_by_idx(group, ".", order, H5_ITER_INC, index, name, size, H5P_DEFAULT));
    };
    std::string& name = names.emplace_back(get(nullptr, 0), '\0');
    get(name.data(), name.size() + 1);
  }
  return names;
}

Table read_table(hid_t group) {
  std::vector<Column> columns;
  for (const std::string& name : member_names(group, H5_INDEX_CRT_ORDER)) {
    columns.push_back({name, read_column(group, name)});
  }
  return Table(std::move(columns));
}

/// Whatever else a user or a later release has added to the file is passed over.
void read_tables(hid_t file, Record& record) {
  for (const std::string& name : member_names(file, H5_INDEX_NAME)) {
    const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    if (checked(H5Aexists(*object, "kind")) == 0) continue;
    const std::string kind = read_text(*object, "kind");
    if (kind == hdf5::kResults) record.results[name] = read_table(*object);
    if (kind == hdf5::kMeasurements) record.measurements[name] = read_table(*object);
  }
}

std::string read_config(hid_t file) {
  const Handle dataset(H5Dopen2(file, "config", H5P_DEFAULT));
  require_scalar(Handle(H5Dget_space(*dataset)), "config");
  std::string config =
      take_text(read_values<char*>(*dataset, *hdf5::text_type(H5T_VARIABLE), 1).front());
  require(Sha256().add(config).finish() == read_text(*dataset, "sha256"), "config",
          "does not match its checksum");
  return config;
}

RunStatus parse_status(const std::string& name) {
  using enum RunStatus;
  for (const RunStatus status : {running, interrupted, failed, complete, diverged, overflow}) {
    if (name_of(status) == name) return status;
  }
  throw std::runtime_error(fmt::format("\"{}\" is not a status", name));
}

void check_format(hid_t file) {
  if (checked(H5Aexists(file, "format_version")) == 0 || checked(H5Aexists(file, "suite")) == 0) {
    throw Unsuitable("is an HDF5 file, but not a fedbench record");
  }
  const std::int64_t version = read_integer(file, "format_version");
  if (version > kRecordFormatVersion) {
    throw Unsuitable(
        fmt::format("has format version {}, and this fedbench reads up to {}: use a "
                    "newer release",
                    version, kRecordFormatVersion));
  }
}

Record read_file(const char* path) {
  hdf5::silence();
  if (H5Fis_hdf5(path) == 0) throw Unsuitable("is not a fedbench record: it is not an HDF5 file");
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // A record is never changed in place, and not every cluster file system has locks.
  checked(H5Pset_file_locking(*access, false, true));
  const Handle file(H5Fopen(path, H5F_ACC_RDONLY, *access));
  check_format(*file);

  Record record{.data = read_text(*file, "data"),
                .data_checksum = read_text(*file, "data_checksum"),
                .synthetic = read_integer(*file, "synthetic") != 0,
                .notes = Table({{"notes", read_column(*file, "notes")}}).texts("notes"),
                .suite = read_text(*file, "suite"),
                .preset = read_text(*file, "preset"),
                .config = read_config(*file),
                .status = parse_status(read_text(*file, "status")),
                .error = read_text(*file, "error"),
                .device = read_text(*file, "device"),
                .ranks = read_integer(*file, "ranks"),
                .started = read_text(*file, "started"),
                .wall_seconds = read_attribute<double>(*file, "wall_seconds", H5T_NATIVE_DOUBLE)};
  read_tables(*file, record);
  const std::string digest = read_text(*file, "digest");
  require((digest.empty() && record.status == RunStatus::running) || digest == record.digest(),
          "digest", "does not match the results");
  return record;
}

}  // namespace

Record read_record(const std::filesystem::path& file) {
  if (access(file.c_str(), R_OK) != 0) {
    throw InputError("cannot read {}: {}", file.string(), std::strerror(errno));
  }
  try {
    if (!std::filesystem::is_regular_file(file)) throw Unsuitable("is not a file");
    return read_file(file.c_str());
  } catch (const Unsuitable& error) {
    throw InputError("{} {}", file.string(), error.what());
  } catch (const std::runtime_error& error) {
    throw InputError("{} is damaged or was edited: {}", file.string(), error.what());
  }
}

}  // namespace fedbench
