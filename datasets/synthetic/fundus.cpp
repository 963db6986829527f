#include "datasets/synthetic/fundus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/dataset_index.hpp"
#include "datasets/images/quality.hpp"
#include "datasets/synthetic/drawing.hpp"

namespace fedbench {
namespace {

constexpr int fundus_side = 96;

using Colour = std::array<float, 3>;

struct Camera {
  std::string_view source;
  Colour retina;
};

constexpr std::array<Camera, 4> kCameras{{{"clinic_a", {190, 80, 40}},
                                          {"clinic_b", {140, 70, 65}},
                                          {"clinic_c", {165, 100, 30}},
                                          {"screening", {165, 75, 45}}}};

/// Each block of six rows has each class at each quality. Each clinic gets one block in twenty.
struct FundusTraits {
  explicit FundusTraits(std::int32_t row)
      : glaucoma(row % 2 == 1),
        quality(kQualities.at(row / 2 % 3)),
        camera(kCameras.at(std::min(row / 6 % 20, 3))) {}

  bool glaucoma;
  Quality quality;
  Camera camera;
};

Colour blend(Colour under, const Colour& over, float cover) {
  for (std::size_t channel = 0; channel < under.size(); ++channel) {
    under[channel] += cover * (over[channel] - under[channel]);
  }
  return under;
}

class Eye {
 public:
  Eye(RandomKey key, const FundusTraits& traits) : retina_(traits.camera.retina) {
    UniformDraws draw{key};
    const float radius = draw(0.32F, 0.42F);
    disc_ = {draw(-0.25F, 0.25F), draw(-0.15F, 0.15F), radius, radius * draw(1, 1.12F)};
    // The ranges overlap, so that no model is perfect.
    const float cup_to_disc = traits.glaucoma ? draw(0.5F, 0.9F) : draw(0.2F, 0.58F);
    cup_ = {disc_.x, disc_.y, cup_to_disc * disc_.half_width, cup_to_disc * disc_.half_height};
    for (float& channel : retina_) channel *= draw(0.92F, 1.08F);
    for (Vessel& vessel : vessels_) {
      vessel = {draw(-1.2F, 1.2F), draw(-1.5F, 1.5F), draw(0.02F, 0.04F)};
    }
    brightness_ = draw(0.8F, 1.05F);
  }

  [[nodiscard]] Colour colour(float x, float y) const {
    Colour colour = blend(retina_, {225, 140, 80}, disc_.cover(x, y, 0.25F));
    colour = blend(colour, {250, 225, 170}, cup_.cover(x, y, 0.25F));
    const float down = y - disc_.y;
    for (const Vessel& vessel : vessels_) {
      const float away = x - disc_.x - vessel.slope * down - vessel.bend * down * down;
      colour =
          blend(colour, {110, 25, 20}, 0.6F * std::max(0.0F, 1 - std::abs(away) / vessel.width));
    }
    const float vignette = 1 - 0.25F * (x * x + y * y);
    return blend({}, colour, brightness_ * vignette * Ellipse{0, 0, 1, 1}.cover(x, y, 0.05F));
  }

 private:
  /// A parabola through the disc's centre.
  struct Vessel {
    float slope, bend, width;
  };

  Colour retina_;
  Ellipse disc_{};
  Ellipse cup_{};
  std::array<Vessel, 4> vessels_{};
  float brightness_ = 1;
};

/// The effective resolution in pixels a side: the lower the quality, the more blur.
int resolved_side(Quality quality, RandomKey key) {
  if (quality == Quality::good) return 72 + static_cast<int>(key.below(25, 0));
  if (quality == Quality::usable) return 28 + static_cast<int>(key.below(21, 0));
  return 10 + static_cast<int>(key.below(9, 0));
}

}  // namespace

Raster draw_fundus(std::int32_t row) {
  const FundusTraits traits(row);
  const RandomKey key = RandomKey{}.with("fundus").with(row);
  const Eye eye(key.with("anatomy"), traits);
  UniformDraws grain{key.with("grain")};
  Raster image = Raster::blank(fundus_side, fundus_side, 3);
  auto pixel = image.pixels.begin();
  for (int at = 0; at < fundus_side * fundus_side; ++at) {
    const float texture = grain(0.95F, 1.05F);
    for (const float channel : eye.colour(pixel_centre(at % fundus_side, fundus_side),
                                          pixel_centre(at / fundus_side, fundus_side))) {
      *pixel++ = static_cast<std::uint8_t>(std::min(texture * channel, 255.0F));
    }
  }
  const int resolved = resolved_side(traits.quality, key.with("blur"));
  return resize_square(resize_square(std::move(image), resolved), fundus_side);
}

DatasetIndex fundus_dataset(int count) {
  constexpr int max_count = 2'000'000;
  if (count < 2 || count > max_count) {
    throw InputError("synthetic data needs from 2 to {} images, not {}", max_count, count);
  }
  DatasetIndex dataset{
      .storage = SampleFormat::drawn_fundus, .classes = {"normal", "glaucoma"}, .channels = 3};
  for (std::int32_t row = 0; row < count; ++row) {
    const FundusTraits traits(row);
    dataset.samples.push_back({.name = fmt::format("fundus[{}]", row),
                               .label = traits.glaucoma ? 1 : 0,
                               .source = std::string(traits.camera.source),
                               .quality = std::string(name_of(traits.quality)),
                               .group = row,
                               .row = row});
  }
  // The checksum includes one image, so that a change to the drawing code changes it.
  const Raster witness = draw_fundus(1);
  dataset.checksum = Sha256()
                         .add(fmt::format("fundus {}\n", count))
                         .add(std::as_bytes(std::span(witness.pixels)))
                         .finish();
  return dataset;
}

}  // namespace fedbench
