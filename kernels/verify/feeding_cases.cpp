// Cases of the ops that use the Feed. Its cursor is never 0, and its order never the identity.
#include <fmt/format.h>

#include <limits>
#include <numeric>
#include <tuple>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

constexpr int kCursor = 3;

template <class T>
std::vector<T> integers_below(OperandMaker& maker, std::int64_t count, int bound) {
  const Numbers values = maker.uniform(count, 0, static_cast<float>(bound));
  return {values.begin(), values.end()};
}

/// A feed whose order ends with the batch.
Feed feed_of(OperandMaker& maker, int batch) {
  std::vector<std::int32_t> order(kCursor + batch);
  std::iota(order.begin(), order.end(), 0);
  return {.order = maker.input("order", shuffled(order, RandomKey{1})),
          .cursor = kCursor,
          .key = RandomKey{2},
          .loss_sum = 0.75};
}

enum class Mask : std::uint8_t { none, written, given };

const std::uint8_t* given_mask(OperandMaker& maker, int count) {
  std::vector<std::uint8_t> mask;
  for (const float value : maker.uniform(count)) mask.push_back(value > 0 ? 1 : 0);
  return maker.input("given_mask", mask);
}

OpCase dropout(int count, float rate, Tier tier, Mask mask = Mask::none) {
  const char* suffix = mask == Mask::written ? "_to_mask" : mask == Mask::given ? "_by_mask" : "";
  return {.name = fmt::format("dropout/{}_at_{}{}", count, rate, suffix),
          .tier = tier,
          .make = [=](OperandMaker& maker) {
            return op::Dropout{
                .count = count,
                .rate = rate,
                .layer = 5,
                .feed = maker.feed(feed_of(maker, 1)),
                .x = maker.input("x", maker.uniform(count)),
                .y = maker.output<float>("y", count, kFloatTolerance),
                .mask = mask == Mask::written ? maker.output<std::uint8_t>("mask", count, kExact)
                                              : nullptr,
                .given_mask = mask == Mask::given ? given_mask(maker, count) : nullptr};
          }};
}

Op assemble_rows(OperandMaker& maker, int batch, int width) {
  Feed feed = feed_of(maker, batch);
  feed.rows = maker.input("rows", maker.uniform(std::int64_t{kCursor + batch} * width));
  return op::AssembleRows{batch, width, maker.feed(feed),
                          maker.output<float>("y", batch * width, kExact)};
}

Op assemble_batch(OperandMaker& maker, const Shape& images, Augmentation augmentation,
                  int channels) {
  Feed feed = feed_of(maker, images.batch);
  const std::int64_t values = images.size() / images.batch * (kCursor + images.batch);
  feed.pixels = maker.input("pixels", integers_below<std::uint8_t>(maker, values, 256));
  feed.pixel_channels = images.channels;
  return op::AssembleBatch{
      .batch = images.batch,
      .size = images.height,
      .mean = {0.485F, 0.456F, 0.406F},
      .deviation = {0.229F, 0.3F, 0.5F},
      .feed = maker.feed(feed),
      .element = maker.element(),
      .y =
          maker
              .output("y", {images.batch, images.height, images.width, channels}, maker.tolerance())
              .data,
      .augmentation = augmentation,
      .channels = channels};
}

OpCase assembly(const Shape& images, Tier tier, Augmentation kinds, int channels = 3) {
  return {
      .name = fmt::format("assemble_batch/{}{}{}{}{}{}{}", text_of(images),
                          kinds.affine ? "_affine" : "", kinds.jitter ? "_jitter" : "",
                          kinds.pad_crop ? "_pad_crop" : "", kinds.flip ? "_flip" : "",
                          kinds.reflect ? "_reflect" : "", channels == 1 ? "_to_grey" : ""),
      .tier = tier,
      .make = [=](OperandMaker& maker) { return assemble_batch(maker, images, kinds, channels); }};
}

void add_assembly(CaseList& cases, int batch, int size, Tier tier) {
  for (const int channels : {1, 3}) {
    for (const bool on : {false, true}) {
      cases.push_back(assembly({batch, size, size, channels}, tier, {on, on, on, on}));
      if (tier == Tier::benchmark) continue;
      cases.push_back(assembly({batch, size, size, channels}, tier, {on, on, on, on, on}, 1));
    }
  }
}

struct LossVariant {
  std::string_view name;
  int batch;
  int outputs;  ///< With 1, the loss is binary.
  Tier tier = Tier::thorough;
  float reach = 4;  ///< Logits lie in [-reach, reach).
  bool nan = false;
  bool weighted = false;  ///< Whether the loss has class weights.
};

constexpr auto kLosses = std::to_array<LossVariant>({
    {"two_classes", 16, 2, Tier::quick},
    {"single_row", 1, 5},
    {"many_classes", 3, 1000},
    {"many_rows", 1100, 3},
    {"huge_logits", 9, 4, Tier::thorough, 200},
    {"nan", 5, 3, Tier::thorough, 4, true},
    {"binary", 7, 1, Tier::quick},
    {"binary_huge_logits", 9, 1, Tier::thorough, 200},
    {"binary_nan", 5, 1, Tier::thorough, 4, true},
    {"weighted", 37, 3, Tier::quick, 4, false, true},
    {"binary_weighted", 7, 1, Tier::thorough, 4, false, true},
});

Op loss(OperandMaker& maker, const LossVariant& test, bool training) {
  const bool binary = test.outputs == 1;
  const int classes = binary ? 2 : test.outputs;
  Numbers logits = maker.uniform(std::int64_t{test.batch} * test.outputs, -test.reach, test.reach);
  if (test.nan) logits[1] = std::numeric_limits<float>::quiet_NaN();

  Feed feed = feed_of(maker, test.batch);
  const std::int64_t images = kCursor + test.batch;
  if (training) {
    feed.labels = maker.input("labels", integers_below<std::int32_t>(maker, images, classes));
    if (test.weighted) {
      feed.class_weights = maker.input("class_weights", maker.uniform(classes, 0.2F, 5));
    }
  } else {
    feed.probabilities = maker.output<float>("probabilities", images * classes, kFloatTolerance,
                                             std::size_t{kCursor} * classes);
  }
  return op::Loss{.kind = binary ? LossKind::binary : LossKind::softmax,
                  .batch = test.batch,
                  .outputs = test.outputs,
                  .logits = maker.input("logits", logits),
                  .feed = maker.feed(feed),
                  .dlogits = training
                                 ? maker.output<float>("dlogits", logits.size(), kFloatTolerance)
                                 : nullptr};
}

Op advance(OperandMaker& maker, bool with_clock) {
  op::Advance op{.batch = 5, .feed = maker.feed(feed_of(maker, 5)), .beta1 = 0.9, .beta2 = 0.999};
  if (with_clock) {
    op.clock =
        reinterpret_cast<OptimiserClock*>(maker.updated<double>("clock", {0.7, 0.9}, kExact));
  }
  return op;
}

OpCase like(const op::Dropout& op) {
  const Mask drawn = op.mask == nullptr ? Mask::none : Mask::written;
  return dropout(op.count, op.rate, Tier::benchmark,
                 op.given_mask == nullptr ? drawn : Mask::given);
}

OpCase like(const op::AssembleBatch& op) {
  return assembly({op.batch, op.size, op.size, op.channels}, Tier::benchmark, op.augmentation,
                  op.channels);
}

OpCase like(const op::Loss& op) {
  const bool training = op.dlogits != nullptr;
  return {
      .name = fmt::format("loss/{}x{}_{}", op.batch, op.outputs, training ? "train" : "predict"),
      .tier = Tier::benchmark,
      .make = [=](OperandMaker& maker) {
        return loss(maker, {"", op.batch, op.outputs}, training);
      }};
}

OpCase like(const op::Advance& op) {
  const bool with_clock = op.clock != nullptr;
  return {.name = with_clock ? "advance/train" : "advance/predict",
          .tier = Tier::benchmark,
          .make = [=](OperandMaker& maker) { return advance(maker, with_clock); }};
}

}  // namespace

std::optional<OpCase> feeding_case_like(const Op& op) {
  return case_if<op::Dropout, op::AssembleBatch, op::Loss, op::Advance>(
      op, [](const auto& typed) { return like(typed); });
}

void add_feeding_cases(CaseList& cases) {
  for (const Mask mask : {Mask::none, Mask::written, Mask::given}) {
    cases.push_back(dropout(1003, 0.3F, Tier::quick, mask));
  }
  cases.push_back(dropout(37, 0, Tier::thorough));
  cases.push_back(dropout(16 * 2048, 0.9F, Tier::thorough));
  cases.push_back(dropout(16 * 2048, 0.2F, Tier::benchmark));
  for (const auto& [batch, width, tier] :
       {std::tuple(5, 13, Tier::quick), {70, 1, Tier::thorough}, {4096, 1024, Tier::benchmark}}) {
    cases.push_back(
        {.name = fmt::format("assemble_rows/{}x{}", batch, width),
         .tier = tier,
         .make = [=](OperandMaker& maker) { return assemble_rows(maker, batch, width); }});
  }
  add_assembly(cases, 3, 7, Tier::quick);
  add_assembly(cases, 1, 1, Tier::thorough);
  add_assembly(cases, 5, 32, Tier::thorough);
  add_assembly(cases, 16, 224, Tier::benchmark);
  for (const Augmentation alone : {Augmentation{.affine = true},
                                   {.jitter = true},
                                   {.pad_crop = true},
                                   {.flip = true},
                                   {.pad_crop = true, .reflect = true}}) {
    cases.push_back(assembly({4, 41, 41, 3}, Tier::thorough, alone));
  }
  for (const bool on : {false, true}) {
    for (const LossVariant& test : kLosses) {
      if (test.weighted && !on) continue;
      cases.push_back({.name = fmt::format("loss/{}_{}", on ? "train" : "predict", test.name),
                       .tier = test.tier,
                       .make = [=](OperandMaker& maker) { return loss(maker, test, on); },
                       .feeds_nan = test.nan});
    }
    cases.push_back({.name = on ? "advance/cursor_and_clock" : "advance/cursor",
                     .tier = Tier::quick,
                     .make = [=](OperandMaker& maker) { return advance(maker, on); }});
  }
}

}  // namespace fedbench
