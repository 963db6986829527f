// fuzzer --TARGET [libFuzzer's arguments]
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <map>

#include "core/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

using Target = void (*)(std::string_view);

Target chosen = nullptr;
std::uint64_t accepted = 0;
std::uint64_t refused = 0;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  namespace fuzz = fedbench::fuzz;
  const std::map<std::string_view, Target> targets{
      {"--npz", fuzz::npz},         {"--npy", fuzz::npy},
      {"--idx", fuzz::idx},         {"--safetensors", fuzz::safetensors},
      {"--csv", fuzz::csv},         {"--manifest", fuzz::manifest},
      {"--folders", fuzz::folders}, {"--image", fuzz::image},
      {"--cohort", fuzz::cohort},   {"--symptoms", fuzz::symptoms},
      {"--vectors", fuzz::vectors}, {"--graph", fuzz::graph}};
  fuzz::require(*argc > 1 && targets.contains((*argv)[1]), "the first argument names a target");
  chosen = targets.at((*argv)[1]);
  return std::atexit([] { fmt::print("{} accepted, {} refused\n", accepted, refused); });
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen({reinterpret_cast<const char*>(data), size});
    ++accepted;
  } catch (const fedbench::InputError&) {
    ++refused;
  }
  return 0;
}
