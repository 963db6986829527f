// The ops on flat spans: the optimisers and the ensemble vote.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

using Limits = std::numeric_limits<float>;

struct Length {
  int count;
  Tier tier;
};

/// The last length is about ResNet-152's number of parameters: 233 MB as float32.
constexpr auto kLengths = std::to_array<Length>({
    {8, Tier::thorough},
    {kShortSpan, Tier::quick},
    {100'008, Tier::thorough},
    {58'000'000, Tier::benchmark},
});

op::Trainables trainables(OperandMaker& maker, const Numbers& gradients) {
  const auto count = static_cast<int>(gradients.size());
  const bool halves = maker.element() == Element::bfloat16;
  return {
      .count = count,
      .weights = maker.updated("weights", maker.uniform(count), kFloatTolerance),
      .element = maker.element(),
      .gradients = maker.input("gradients", {1, 1, 1, count}, gradients).data,
      .rounded = halves ? maker.output<Bfloat16>("rounded", count, kBfloat16Tolerance) : nullptr};
}

/// The learning rate is large, so that a wrong step shows in the weights.
op::Adam adam_from(OperandMaker& maker, const Numbers& gradients, const Numbers& first,
                   const Numbers& second, int step, float epsilon) {
  const double* clock = maker.input<double>("clock", {std::pow(0.9, step), std::pow(0.999, step)});
  return {.values = trainables(maker, gradients),
          .first_moment = maker.updated("first_moment", first, kFloatTolerance),
          .second_moment = maker.updated("second_moment", second, kFloatTolerance),
          .clock = reinterpret_cast<const OptimiserClock*>(clock),
          .learning_rate = 0.5F,
          .beta1 = 0.9,
          .beta2 = 0.999,
          .epsilon = epsilon};
}

Op adam(OperandMaker& maker, int count) {
  const Numbers gradients = maker.uniform(count);
  const Numbers first = maker.uniform(count, -0.3F, 0.3F);
  return adam_from(maker, gradients, first, maker.uniform(count, 0, 0.005F), 7, 0.1F);
}

/// The padding between tensors has zero gradients and moments, and must not become 0 / 0.
Op first_adam_step(OperandMaker& maker) {
  Numbers gradients = maker.uniform(kShortSpan);
  for (std::size_t i = 0; i < gradients.size(); i += 5) gradients[i] = 0;
  return adam_from(maker, gradients, Numbers(kShortSpan), Numbers(kShortSpan), 1, 1e-8F);
}

Op sgd(OperandMaker& maker, int count) {
  return op::Sgd{trainables(maker, maker.uniform(count)),
                 maker.updated("velocity", maker.uniform(count), kFloatTolerance), 0.3F, 0.9F};
}

Op plain_sgd(OperandMaker& maker, int count) {
  return op::Sgd{trainables(maker, maker.uniform(count)), nullptr, 0.3F, 0};
}

template <bool accumulate>
Op sum_of_squares(OperandMaker& maker, int count) {
  return op::SumOfSquares{count, maker.element(), maker.input("x", {1, 1, 1, count}).data,
                          maker.updated<double>("sum", {0.25 * count}, kFloatTolerance),
                          accumulate};
}

Op round_these(OperandMaker& maker, const Numbers& x) {
  return op::RoundToBfloat16{std::ssize(x), maker.input("x", x),
                             maker.output<Bfloat16>("y", x.size(), kExact)};
}

Op round_any(OperandMaker& maker, int count) { return round_these(maker, maker.uniform(count)); }

Op round_edges(OperandMaker& maker) {
  const auto nan_that_rounds_to_infinity = std::bit_cast<float>(0x7F800001U);
  return round_these(maker, {0x1.01p0F, 0x1.03p0F, -0x1.01p0F, 0x1.010002p0F, 0x1.ffp0F,
                             Limits::max(), -Limits::infinity(), nan_that_rounds_to_infinity});
}

Op vote_among(OperandMaker& maker, const Numbers& x, const std::vector<double>& weights) {
  const std::int64_t count = std::ssize(x) / std::ssize(weights);
  return op::Vote{static_cast<int>(weights.size()), count, maker.input("x", x),
                  maker.input("weights", weights), maker.output<float>("y", count, kExact)};
}

void add_vote(CaseList& cases, int members, std::int64_t count, Tier tier) {
  cases.push_back({.name = fmt::format("vote/{}x{}", members, count),
                   .tier = tier,
                   .make = [=](OperandMaker& maker) {
                     std::vector<double> weights;
                     for (const float weight : maker.uniform(members, 0, 2)) {
                       weights.push_back(double{weight} / members);
                     }
                     return vote_among(maker, maker.uniform(members * count, 0, 1), weights);
                   }});
}

/// This vote is exactly 0, unless a back end fuses a product and its sum into an FMA.
Op cancelling_vote(OperandMaker& maker) {
  const Numbers once = maker.uniform(37);
  Numbers twice = once;
  twice.insert(twice.end(), once.begin(), once.end());
  return vote_among(maker, twice, {1.0 / 3, -1.0 / 3});
}

OpCase at_length(const std::string& name, const std::function<Op(OperandMaker&, int)>& make,
                 int count, Tier tier) {
  const auto resized = [=](std::span<const int> sizes) -> std::optional<OpCase> {
    if (sizes.size() != 1 || sizes[0] % 8 != 0) return {};
    return at_length(name, make, sizes[0], Tier::benchmark);
  };
  return {.name = fmt::format("{}{}", name, count),
          .tier = tier,
          .make = [=](OperandMaker& maker) { return make(maker, count); },
          .resized = resized};
}

OpCase like(const op::Adam& op) {
  return at_length("adam/", adam, static_cast<int>(op.values.count), Tier::benchmark);
}

}  // namespace

std::optional<OpCase> flat_case_like(const Op& op) {
  return case_if<op::Adam>(op, [](const auto& typed) { return like(typed); });
}

void add_at_every_length(CaseList& cases, std::string_view name,
                         const std::function<Op(OperandMaker&, int)>& make, Timed timed) {
  for (const Length& length : kLengths) {
    if (length.tier == Tier::benchmark && timed == Timed::no) continue;
    cases.push_back(at_length(std::string(name), make, length.count, length.tier));
  }
}

void add_flat_cases(CaseList& cases) {
  add_at_every_length(cases, "adam/", adam);
  add_at_every_length(cases, "sgd/", sgd);
  add_at_every_length(cases, "round_to_bfloat16/", round_any);
  add_at_every_length(cases, "sum_of_squares/", sum_of_squares<false>);
  add_at_every_length(cases, "sum_of_squares/added_", sum_of_squares<true>, Timed::no);
  add_at_every_length(cases, "sgd/plain_", plain_sgd, Timed::no);
  cases.push_back({.name = "adam/first_step", .make = first_adam_step});
  cases.push_back({.name = "round_to_bfloat16/edges", .make = round_edges, .feeds_nan = true});

  add_vote(cases, 1, 1, Tier::thorough);
  add_vote(cases, 5, 203, Tier::quick);
  add_vote(cases, 30, 1248, Tier::thorough);
  add_vote(cases, 30, 2'000'000, Tier::benchmark);
  cases.push_back({.name = "vote/cancelling", .make = cancelling_vote});
}

}  // namespace fedbench
