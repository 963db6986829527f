// dump_dataset labelled|unlabelled PATH [SIZE PIXELS_FILE [INDEX...]]
// Shows the Python tests what the readers make of PATH. $DUMP_SETTINGS has lines of KEY=VALUE.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/images/images.hpp"
#include "datasets/images/scan.hpp"
#include "runtime/study.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench {
namespace {

ReadingOptions options_from_environment() {
  Settings settings = find_suite("ensemble").settings("smoke");
  const char* lines = std::getenv("DUMP_SETTINGS");
  for (const std::string& line : split_at(lines == nullptr ? "" : lines, '\n')) {
    if (!line.empty()) settings.apply_assignment(line);
  }
  return read_reading_options(settings);
}

void dump(const std::vector<std::string>& arguments) {
  const Labels labels = arguments.at(0) == "labelled" ? Labels::required : Labels::ignored;
  const DatasetIndex dataset =
      scan_images(arguments.at(1), options_from_environment(), labels).dataset;
  fmt::print("{}\n{}\n{}\n{}\n", dataset.checksum, dataset.channels,
             fmt::join(dataset.classes, "\t"), fmt::join(dataset.notes.sentences, " "));
  for (const Sample& sample : dataset.samples) {
    fmt::print("{}\t{}\t{}\t{}\t{}\t{}\n", sample.name, sample.label,
               static_cast<int>(sample.split), sample.source, sample.patient, sample.group);
  }
  if (arguments.size() == 2) return;
  SampleIndices indices(arguments.size() > 4 ? 0 : dataset.samples.size());
  std::iota(indices.begin(), indices.end(), 0);
  for (std::size_t at = 4; at < arguments.size(); ++at) indices.push_back(std::stoi(arguments[at]));
  const Images images = decode_images(dataset, indices, std::stoi(arguments.at(2)));
  std::ofstream(arguments.at(3), std::ios::binary)
      .write(reinterpret_cast<const char*>(images.pixels.data()), std::ssize(images.pixels));
}

}  // namespace
}  // namespace fedbench

int main(int argc, char** argv) try {
  fedbench::dump({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return dynamic_cast<const fedbench::InputError*>(&error) != nullptr ? 2 : 3;
}
