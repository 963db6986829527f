// The sum over all ranks of one model in 64-bit fixed point, as the server of a round takes it.

#include "core/error.hpp"
#include "suites/score/part.hpp"

namespace fedbench::score {
namespace {

/// Rank r sends (r + 1) times this value. It fills both halves of a 64-bit word, and the sum over
/// 100,000 ranks still fits.
std::int64_t summed_value(std::int64_t at) {
  return (at * 2654435761) % 1'000'000'007 - 500'000'000;
}

class CollectiveCopy final : public Copy {
 public:
  CollectiveCopy(Stream& stream, const Workload& workload, Collectives& collectives)
      : stream_(stream),
        collectives_(collectives),
        count_(workload.model_values),
        repeats_(workload.collectives),
        sum_(stream.device().allocate(count_ * sizeof(std::int64_t))) {
    std::vector<std::int64_t> own(count_);
    for (std::int64_t at = 0; at < count_; ++at) {
      own[at] = summed_value(at) * (collectives.rank() + 1);
    }
    own_ = to_device<std::int64_t>(stream, own);
  }

  void reset() override { stream_.fill(sum_.as(), 0xFF, sum_.bytes()); }

  void run() override {
    for (int repeat = 0; repeat < repeats_; ++repeat) {
      stream_.copy(sum_.as(), own_.as(), sum_.bytes());
      stream_.synchronise();
      collectives_.sum(sum_.as<std::int64_t>(), count_);
    }
  }

  void check(bool /*first*/) override {
    const std::int64_t ranks = collectives_.ranks();
    const std::vector<std::int64_t> got = to_host(stream_, sum_.as<std::int64_t>(), count_);
    for (std::int64_t at = 0; at < count_; ++at) {
      const std::int64_t wanted = summed_value(at) * (ranks * (ranks + 1) / 2);
      if (got[at] == wanted) continue;
      throw CheckFailed("value {} of the sum is {}, not {}", at, got[at], wanted);
    }
  }

 private:
  Stream& stream_;
  Collectives& collectives_;
  std::int64_t count_;
  int repeats_;
  Buffer own_;
  Buffer sum_;
};

}  // namespace

Part collective_part(const Workload& workload, Collectives& collectives) {
  const std::size_t bytes = workload.model_values * sizeof(std::int64_t);
  return {.name = "collective",
          .unit = "bytes",
          .work = static_cast<double>(bytes) * workload.collectives,
          .work_in_a_round = 0x1p28,
          .joint = true,
          .bytes = 2 * bytes,
          .make_copy = [workload, &collectives](Stream& stream) {
            return std::make_unique<CollectiveCopy>(stream, workload, collectives);
          }};
}

}  // namespace fedbench::score
