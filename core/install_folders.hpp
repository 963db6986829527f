// Where the files that go with the program lie: the CUDA modules and the report package.
#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace fedbench {

inline std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// The folder of libfedbench.so: the build folder, or PREFIX/lib/fedbench.
inline std::filesystem::path library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&library_folder), &library);
  std::error_code absent;
  return std::filesystem::canonical(library.dli_fname, absent).parent_path();
}

}  // namespace fedbench
