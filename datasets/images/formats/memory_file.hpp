// A file in memory, for decoders that read through callbacks.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string_view>

namespace fedbench {

struct MemoryFile {
  std::string_view bytes;
  std::uint64_t position = 0;
  bool read_past_end = false;

  static MemoryFile& at(void* handle) { return *static_cast<MemoryFile*>(handle); }

  /// Copies up to `count` bytes, and returns how many it copied.
  std::size_t read(void* target, std::size_t count) {
    const std::size_t copied =
        position < bytes.size() ? bytes.copy(static_cast<char*>(target), count, position) : 0;
    position += copied;
    read_past_end |= copied < count;
    return copied;
  }
  /// Seeks as lseek does. A negative offset works by unsigned wrap-around.
  std::uint64_t seek(std::uint64_t offset, int whence) {
    if (whence != SEEK_CUR) position = whence == SEEK_END ? bytes.size() : 0;
    return position += offset;
  }
};

}  // namespace fedbench
