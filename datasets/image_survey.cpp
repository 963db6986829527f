#include "datasets/image_survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "datasets/sample_loader.hpp"
#include "kernels/error.hpp"
#include "kernels/sha256.hpp"

namespace fedbench {

ImageSurvey survey_images(const Catalogue& catalogue) {
  ImageSurvey survey;
  std::map<std::string, SampleIndices> by_pixels;
  SampleLoader loader(catalogue);
  for (std::int32_t index = 0; index < std::ssize(catalogue.samples); ++index) {
    try {
      const Raster image = with_channels(loader.load(index), catalogue.channels);
      ++survey.sizes[{image.width, image.height}];
      by_pixels[Sha256()
                    .add(fmt::format("{}\n", image.width))
                    .add(std::as_bytes(std::span(image.pixels)))
                    .finish()]
          .push_back(index);
    } catch (const InputError& error) {
      survey.unreadable.emplace_back(error.what());
    }
  }
  for (auto& [hash, samples] : by_pixels) {
    if (samples.size() > 1) survey.identical.push_back(std::move(samples));
  }
  std::ranges::sort(survey.identical);
  return survey;
}

}  // namespace fedbench
