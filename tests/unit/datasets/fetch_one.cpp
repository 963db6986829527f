// fetch_one MIRROR FILE TARGET plain|whole_zip|zip_member SHA256 BYTES
// Fetches a download of the test's making, since the program's own are pinned to real data.
#include <cstdio>
#include <string>
#include <vector>

#include "datasets/download/fetch.hpp"

int main(int count, char** arguments) try {
  using fedbench::Packing;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const Packing zipped = words.at(3) == "whole_zip" ? Packing::whole_zip : Packing::zip_member;
  const fedbench::Download download{.name = "test",
                                    .file = words.at(1),
                                    .target = words.at(2),
                                    .packing = words.at(3) == "plain" ? Packing::plain : zipped,
                                    .sha256 = words.at(4),
                                    .bytes = std::stoull(words.at(5))};
  std::size_t received = 0;
  fedbench::fetch(download, words.at(0), [&](std::size_t bytes) { received += bytes; });
  std::printf("%zu\n", received);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
