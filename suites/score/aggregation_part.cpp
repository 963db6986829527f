// The exact average of eight clients' models, within one rank.

#include "core/error.hpp"
#include "kernels/reference/reference_device.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

constexpr int kAveragedModels = 8;
constexpr int kFractionBits = 48;
/// A model's values repeat with this period, so the reference averages only one period to check
/// all. It is 8 times a prime, so that no kernel's block or vector size lines up with it.
constexpr std::int64_t kPeriod = 8 * std::int64_t{1021};

class Averaging {
 public:
  Averaging(Stream& stream, std::int64_t count)
      : stream_(stream),
        count_(count),
        sum_(stream.device().allocate(count * sizeof(std::int64_t))),
        diverged_(stream.device().allocate(sizeof(std::int32_t))),
        result_(stream.device().allocate(count * sizeof(float))) {
    std::vector<float> values(count);
    for (int model = 0; model <= kAveragedModels; ++model) {
      const RandomKey key = RandomKey{}.with("aggregation").with(model);
      for (std::int64_t at = 0; at < count; ++at) {
        values[at] = at < kPeriod ? key.uniform(at) - 0.5F : values[at - kPeriod];
      }
      models_.push_back(to_device<float>(stream, values));
    }
  }

  void spoil() {
    stream_.fill(sum_.as(), 0xFF, sum_.bytes());
    stream_.fill(result_.as(), 0xFF, result_.bytes());
    stream_.fill(diverged_.as(), 0, diverged_.bytes());
  }

  void average() {
    const float* base = models_.back().as<float>();
    std::array<Contribution, kContributionsInAPass> clients;
    for (int client = 0; client < kAveragedModels; ++client) {
      clients.at(client) = {models_[client].as<float>(), (client + 1) / 36.0};  // Shares sum to 1.
    }
    stream_.run(op::EncodeUpdate{.count = count_,
                                 .client_count = kAveragedModels,
                                 .clients = clients,
                                 .base = base,
                                 .fraction_bits = kFractionBits,
                                 .sum = sum_.as<std::int64_t>(),
                                 .diverged = diverged_.as<std::int32_t>(),
                                 .accumulate = false});
    stream_.run(op::ApplyUpdate{.count = count_,
                                .sum = sum_.as<std::int64_t>(),
                                .base = base,
                                .fraction_bits = kFractionBits,
                                .weights = result_.as<float>()});
  }

  [[nodiscard]] bool diverged() const {
    return to_host(stream_, diverged_.as<std::int32_t>(), 1).front() != 0;
  }
  [[nodiscard]] std::vector<float> result() const {
    return to_host(stream_, result_.as<float>(), count_);
  }

 private:
  Stream& stream_;
  std::int64_t count_;
  std::vector<Buffer> models_;  ///< The clients' models, then the one that they started from.
  Buffer sum_;
  Buffer diverged_;
  Buffer result_;
};

std::vector<float> reference_average() {
  const auto reference = open_reference_device();
  const auto oracle = reference->open_stream();
  Averaging averaging(*oracle, kPeriod);
  averaging.average();
  return averaging.result();
}

class AggregationCopy final : public Copy {
 public:
  AggregationCopy(Stream& stream, const Workload& workload)
      : averaging_(stream, workload.model_values), repeats_(workload.aggregations) {}

  void reset() override { averaging_.spoil(); }

  void run() override {
    for (int repeat = 0; repeat < repeats_; ++repeat) averaging_.average();
  }

  void check(bool /*first*/) override {
    if (averaging_.diverged()) throw CheckFailed("finite updates were marked as diverged");
    const std::vector<float> got = averaging_.result();
    for (std::int64_t at = 0; at < std::ssize(got); ++at) {
      if (got[at] == wanted_[at % kPeriod]) continue;
      throw CheckFailed("value {} of the average is {:.9g}, not {:.9g}", at, got[at],
                        wanted_[at % kPeriod]);
    }
  }

 private:
  Averaging averaging_;
  int repeats_;
  std::vector<float> wanted_ = reference_average();
};

}  // namespace

Part aggregation_part(const Workload& workload) {
  const auto values = static_cast<std::size_t>(workload.model_values);
  return {.name = "aggregation",
          .unit = "weights",
          .work = static_cast<double>(values) * kAveragedModels * workload.aggregations,
          .work_in_a_round = 1e10,
          .bytes = values * ((kAveragedModels + 2) * sizeof(float) + sizeof(std::int64_t)),
          .make_copy = [workload](Stream& stream) {
            return std::make_unique<AggregationCopy>(stream, workload);
          }};
}

}  // namespace fedbench::score
