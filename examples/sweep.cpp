// Runs studies in this process, and reads their records: sweep FOLDER
#include <fmt/format.h>

#include <exception>

#include "mpi/world.hpp"
#include "runtime/run.hpp"

int main(int count, char** arguments) try {
  const std::filesystem::path folder = count > 1 ? arguments[1] : "results";
  for (const std::string method : {"fedavg", "fedprox"}) {
    const fedbench::Record record = fedbench::run({.suite = "surveillance",
                                                   .assignments = {"methods=" + method},
                                                   .out = folder / (method + ".h5")});
    fmt::print("{} {}\n", method, record.digest());
  }
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  fedbench::World::abort(1);
}
