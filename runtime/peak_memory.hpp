#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace fedbench {

/// The most memory that this process has had resident so far. getrusage would count the memory of
/// the program that started this one.
inline std::int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  std::int64_t kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

}  // namespace fedbench
