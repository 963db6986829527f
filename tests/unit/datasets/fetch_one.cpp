// fetch_one MIRROR FILE TARGET plain|whole_zip|zip_member|flat_tar|folder HASH BYTES
// Fetches a download of the test's making, since the program's own are pinned to real data. A
// folder has the parts FILE and FILE2, both with that hash.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "datasets/download/fetch.hpp"

int main(int count, char** arguments) try {
  using enum fedbench::Packing;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const std::map<std::string, fedbench::Packing> packings{{"plain", plain},
                                                          {"whole_zip", whole_zip},
                                                          {"zip_member", zip_member},
                                                          {"flat_tar", flat_tar},
                                                          {"folder", folder}};
  fedbench::Download download{.name = "test",
                              .file = words.at(1),
                              .target = words.at(2),
                              .bytes = std::stoull(words.at(5))};
  (words.at(4).size() == 32 ? download.md5 : download.sha256) = words.at(4);
  if (words.at(3) == "folder") {
    download.parts = {download, download};
    download.parts.back().file += '2';
  }
  download.packing = packings.at(words.at(3));
  std::size_t received = 0;
  fedbench::fetch(download, words.at(0), [&](std::size_t bytes) { received += bytes; });
  std::printf("%zu\n", received);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
