#include "datasets/python.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "core/install_folders.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

constexpr const char* kBuildPython =
#include "build_python.inc"
    ;

/// A null-terminated argv for exec. The pointers point into `words`.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Whether the program succeeded, and what it printed.
std::pair<bool, std::string> run_program(std::vector<std::string> words) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, words[0].c_str(), &actions, nullptr, pointers_to(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  std::array<char, 1 << 16> block{};
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(ends[0], block.data(), block.size()))) > 0;) {
    output.append(block.data(), count);
  }
  close(ends[0]);
  if (error != 0)
    return {false, fmt::format("cannot start {}: {}", words[0], std::strerror(error))};
  int status = 0;
  return {TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0, output};
}

bool has_libraries(const std::string& python, const std::vector<std::string>& libraries) {
  std::vector<std::string> words{
      python, "-c",
      "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"};
  words.insert(words.end(), libraries.begin(), libraries.end());
  return run_program(words).first;
}

/// The first python3 on PATH is often pyenv's or conda's, and lacks what `./run` installed.
std::string choose_python(const std::vector<std::string>& libraries) {
  const char* chosen = std::getenv("FEDBENCH_PYTHON");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  for (const char* python : {"python3", kBuildPython}) {
    if (has_libraries(python, libraries)) return python;
  }
  throw InputError(
      "this command needs a Python with more libraries. Run\n"
      "  python3 -m pip install {}\n"
      "in a virtual environment, or set FEDBENCH_PYTHON to a Python that has them",
      fmt::join(libraries, " "));
}

/// The package lies below the library in a build folder, and in PREFIX/share once installed.
void put_package_on_path() {
  std::string path = fmt::format("{0}/share/fedbench/python:{0}/../../share/fedbench/python",
                                 library_folder().string());
  const char* inherited = std::getenv("PYTHONPATH");
  if (inherited != nullptr && *inherited != '\0') path += fmt::format(":{}", inherited);
  setenv("PYTHONPATH", path.c_str(), 1);
  // Otherwise a file such as random.py in the user's folder would shadow a library.
  setenv("PYTHONSAFEPATH", "1", 1);
}

}  // namespace

void become_report_package(const std::vector<std::string>& libraries,
                           std::vector<std::string> arguments) {
  put_package_on_path();
  const std::string python = choose_python(libraries);
  arguments.insert(arguments.begin(), {python, "-m", "fedbench_report"});
  execvp(python.c_str(), pointers_to(arguments).data());
  throw InputError("cannot start {} (FEDBENCH_PYTHON): {}", python, std::strerror(errno));
}

std::string report_package_output(const std::vector<std::string>& libraries,
                                  std::vector<std::string> arguments) {
  put_package_on_path();
  arguments.insert(arguments.begin(),
                   {choose_python(libraries), "-Wignore", "-m", "fedbench_report"});
  auto [succeeded, output] = run_program(std::move(arguments));
  if (!succeeded) {
    constexpr std::string_view kSignature = "fedbench: ";
    if (output.starts_with(kSignature)) output.erase(0, kSignature.size());
    throw InputError(std::string(trimmed(output)));
  }
  return std::move(output);
}

}  // namespace fedbench
