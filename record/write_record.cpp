#include <algorithm>
#include <span>

#include "core/sha256.hpp"
#include "record/durable_file.hpp"
#include "record/hdf5.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

using hdf5::checked;
using hdf5::Handle;

constexpr std::size_t kGrowthBytes = 4096;

void write_attribute(hid_t object, const char* name, hid_t type, const void* value) {
  const Handle space(H5Screate(H5S_SCALAR));
  const Handle attribute(H5Acreate2(object, name, type, *space, H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(*attribute, type, value));
}

/// Writes an attribute as text of variable length, which h5py reads as `str`.
void write_text(hid_t object, const char* name, const std::string& text) {
  const char* characters = text.c_str();
  write_attribute(object, name, *hdf5::text_type(H5T_VARIABLE),
                  static_cast<const void*>(&characters));
}

void write_integer(hid_t object, const char* name, std::int64_t number) {
  write_attribute(object, name, H5T_NATIVE_INT64, &number);
}

void keep_chunk(hid_t dataset, hsize_t first, StoredChunks& stored) {
  hsize_t size = 0;
  checked(H5Dget_chunk_storage_size(dataset, &first, &size));
  std::uint32_t skipped = 0;
  std::string bytes(size, '\0');
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = size;
  checked(H5Dread_chunk2(dataset, H5P_DEFAULT, &first, &skipped, bytes.data(), &room));
#else
  checked(H5Dread_chunk(dataset, H5P_DEFAULT, &first, &skipped, bytes.data()));
#endif
  stored.chunks.push_back({skipped, std::move(bytes)});
}

/// `cells(first, count)` gives those rows' bytes. It is not asked for the rows of `stored`.
void write_dataset(hid_t group, const char* name, hid_t type, hsize_t rows, StoredChunks& stored,
                   const std::function<const void*(std::size_t, std::size_t)>& cells) {
  const Handle space(H5Screate_simple(1, &rows, nullptr));
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  const hsize_t chunk = std::min<hsize_t>(Table::kChunkRows, rows);
  if (rows > 0) {
    checked(H5Pset_chunk(*layout, 1, &chunk));
    checked(H5Pset_shuffle(*layout));
    checked(H5Pset_deflate(*layout, 1));
    checked(H5Pset_fletcher32(*layout));
  }
  const Handle dataset(H5Dcreate2(group, name, type, *space, H5P_DEFAULT, *layout, H5P_DEFAULT));
  if (stored.cell_bytes != H5Tget_size(type)) stored = {H5Tget_size(type), {}};
  hsize_t first = 0;
  for (const auto& [skipped, bytes] : stored.chunks) {
    checked(H5Dwrite_chunk(*dataset, H5P_DEFAULT, skipped, &first, bytes.size(), bytes.data()));
    first += chunk;
  }
  for (; first < rows; first += chunk) {
    const hsize_t count = std::min(chunk, rows - first);
    const Handle part(H5Screate_simple(1, &count, nullptr));
    checked(H5Sselect_hyperslab(*space, H5S_SELECT_SET, &first, nullptr, &count, nullptr));
    checked(H5Dwrite(*dataset, type, *part, *space, H5P_DEFAULT, cells(first, count)));
    if (count == Table::kChunkRows) keep_chunk(*dataset, first, stored);
  }
}

template <class Number>
void write_column(hid_t group, const char* name, const std::vector<Number>& values,
                  StoredChunks& stored) {
  write_dataset(group, name, std::is_same_v<Number, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64,
                values.size(), stored,
                [&](std::size_t first, std::size_t) { return &values[first]; });
}

/// Writes text of fixed length: HDF5 can neither compress nor checksum text of variable length.
void write_column(hid_t group, const char* name, const std::vector<std::string>& values,
                  StoredChunks& stored) {
  std::size_t width = stored.chunks.empty() ? 1 : stored.cell_bytes;
  for (const std::string& value :
       std::span(values).subspan(stored.chunks.size() * Table::kChunkRows))
    width = std::max(width, value.size());
  std::string padded;
  write_dataset(group, name, *hdf5::text_type(width), values.size(), stored,
                [&](std::size_t first, std::size_t count) {
                  padded.assign(count * width, '\0');
                  for (std::size_t row = 0; row < count; ++row)
                    values[first + row].copy(&padded[row * width], width);
                  return padded.data();
                });
}

void write_tables(hid_t file, const Tables& tables, const char* kind) {
  const Handle ordered(H5Pcreate(H5P_GROUP_CREATE));
  checked(H5Pset_link_creation_order(*ordered, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
  for (const auto& [name, table] : tables) {
    const Handle group(H5Gcreate2(file, name.c_str(), H5P_DEFAULT, *ordered, H5P_DEFAULT));
    write_text(*group, "kind", kind);
    for (const Column& column : table.columns()) {
      StoredChunks& stored = table.stored_chunks(column.name);
      std::visit(
          [&](const auto& values) { write_column(*group, column.name.c_str(), values, stored); },
          column.values);
    }
  }
}

void write_config(hid_t file, const std::string& config) {
  const Handle type = hdf5::text_type(H5T_VARIABLE);
  const Handle space(H5Screate(H5S_SCALAR));
  const Handle dataset(
      H5Dcreate2(file, "config", *type, *space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  const char* characters = config.c_str();
  checked(H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                   static_cast<const void*>(&characters)));
  write_text(*dataset, "sha256", Sha256().add(config).finish());
}

void write_root_attributes(hid_t file, const Record& record) {
  write_integer(file, "format_version", kRecordFormatVersion);
  write_text(file, "suite", record.suite);
  write_text(file, "preset", record.preset);
  write_text(file, "status", std::string(name_of(record.status)));
  write_text(file, "error", record.error);
  // A digest sorts every row, which each of a long run's checkpoints cannot afford.
  write_text(file, "digest", record.status == RunStatus::running ? "" : record.digest());
  write_text(file, "data", record.data);
  write_text(file, "data_checksum", record.data_checksum);
  write_integer(file, "synthetic", record.synthetic ? 1 : 0);
  write_text(file, "device", record.device);
  write_integer(file, "ranks", record.ranks);
  write_text(file, "started", record.started);
  write_attribute(file, "wall_seconds", H5T_NATIVE_DOUBLE, &record.wall_seconds);
}

/// Makes `image` the memory of an HDF5 file, so that the bytes outlast its closing. The
/// alternative, H5Fget_file_image, gives the superblock a wrong checksum in HDF5 1.10.
Handle in_memory(std::string& image) {
  H5FD_file_image_callbacks_t callbacks{.udata = &image};
  callbacks.image_realloc = [](void*, std::size_t size, H5FD_file_image_op_t,
                               void* target) -> void* {
    auto& bytes = *static_cast<std::string*>(target);
    bytes.resize(size);
    return bytes.data();
  };
  callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) { return 0; };
  callbacks.udata_copy = [](void* target) { return target; };
  callbacks.udata_free = [](void*) { return 0; };
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(*access, kGrowthBytes, false));
  checked(H5Pset_file_image_callbacks(*access, &callbacks));
  return access;
}

/// Builds the file in memory, so that a full disk is a plain write error and HDF5 takes no lock.
void build_image(const Record& record, std::string& image) {
  hdf5::silence();
  const Handle access = in_memory(image);
  // The format of 1.8 is the oldest with checksums on its metadata.
  checked(H5Pset_libver_bounds(*access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  // The driver would first read any file of this name, so the name is one that cannot exist.
  const Handle file(H5Fcreate("/dev/null/record", H5F_ACC_TRUNC, H5P_DEFAULT, *access));
  write_root_attributes(*file, record);
  write_config(*file, record.config);
  StoredChunks notes;
  write_column(*file, "notes", record.notes, notes);
  write_tables(*file, record.results, hdf5::kResults);
  write_tables(*file, record.measurements, hdf5::kMeasurements);
  checked(H5Fflush(*file, H5F_SCOPE_GLOBAL));
}

}  // namespace

void write_record(const Record& record, const std::filesystem::path& file) {
  std::string image;
  build_image(record, image);
  replace_durably(file, image);
}

}  // namespace fedbench
