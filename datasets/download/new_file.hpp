// A file that is being downloaded or unpacked.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace fedbench {

class NewFile {
 public:
  /// Creates the parent folders, and opens the file as fopen does. Each byte written is subtracted
  /// from `allowance`, which several files may share.
  NewFile(std::filesystem::path path, std::uint64_t& allowance, const char* mode = "wx");

  /// Throws CheckFailed if the bytes exceed the allowance.
  void write(std::string_view bytes);
  /// Syncs the file to the disk.
  void finish();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::uint64_t& allowance_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace fedbench
