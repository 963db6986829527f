#include "datasets/dataset_index.hpp"

#include <filesystem>
#include <set>

namespace fedbench {

std::string DatasetIndex::path_of(std::int32_t index) const {
  const std::string& name = samples.at(index).name;
  return storage == SampleFormat::files ? (std::filesystem::path(location) / name).string() : name;
}

std::vector<std::string> DatasetIndex::sources() const {
  std::set<std::string> distinct;
  for (const Sample& sample : samples) {
    if (sample.split != Split::test) distinct.insert(sample.source);
  }
  return {distinct.begin(), distinct.end()};
}

}  // namespace fedbench
