// What decoding every image of a data set shows.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "datasets/catalogue.hpp"

namespace fedbench {

struct ImageSurvey {
  std::map<std::pair<int, int>, int> sizes;  ///< Images by width and height.
  std::vector<SampleIndices> identical;      ///< Sets of two or more with the same pixels.
  std::vector<std::string> unreadable;       ///< As find_unreadable gives them.
};

ImageSurvey survey_images(const Catalogue& catalogue);

}  // namespace fedbench
