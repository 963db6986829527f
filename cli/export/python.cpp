#include "cli/export/python.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "kernels/error.hpp"

namespace fedbench {
namespace {

constexpr const char* kBuildPython =
#include "build_python.inc"
    ;

/// As exec takes them. They point into `words`.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool has_libraries(const std::string& python, const std::vector<std::string>& libraries) {
  std::vector<std::string> words{
      python, "-c",
      "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"};
  words.insert(words.end(), libraries.begin(), libraries.end());
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, python.c_str(), nullptr, nullptr, pointers_to(words).data(),
                      environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

/// The first on PATH is often pyenv's or conda's, and lacks what `./run` installed for the build's.
std::string choose_python(const std::vector<std::string>& libraries) {
  const char* chosen = std::getenv("FEDBENCH_PYTHON");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  for (const char* python : {"python3", kBuildPython}) {
    if (has_libraries(python, libraries)) return python;
  }
  throw InputError(
      fmt::format("this command needs a Python with more libraries. Run\n"
                  "  python3 -m pip install {}\n"
                  "in a virtual environment, or set FEDBENCH_PYTHON to a Python that has them",
                  fmt::join(libraries, " ")));
}

/// The package lies below the program in a build folder, and beside its bin/ once installed.
void put_package_on_path() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::string path = fmt::format("{}/share/fedbench/python:{}/share/fedbench/python",
                                 folder.string(), folder.parent_path().string());
  const char* inherited = std::getenv("PYTHONPATH");
  if (inherited != nullptr && *inherited != '\0') path += fmt::format(":{}", inherited);
  setenv("PYTHONPATH", path.c_str(), 1);
  // Or a file such as random.py in the user's folder would stand in for a library.
  setenv("PYTHONSAFEPATH", "1", 1);
}

}  // namespace

void become_report_package(const std::vector<std::string>& libraries,
                           std::vector<std::string> arguments) {
  put_package_on_path();
  const std::string python = choose_python(libraries);
  arguments.insert(arguments.begin(), {python, "-m", "fedbench_report"});
  execvp(python.c_str(), pointers_to(arguments).data());
  throw InputError(
      fmt::format("cannot start {} (FEDBENCH_PYTHON): {}", python, std::strerror(errno)));
}

}  // namespace fedbench
