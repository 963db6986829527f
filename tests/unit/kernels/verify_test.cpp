// A check that cannot fail proves nothing: these back ends are wrong on purpose.
#include "kernels/verify/verify.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "core/error.hpp"
#include "kernels/host_device.hpp"
#include "kernels/reference/reference_device.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;

/// Runs the reference's op, and then does some damage.
class FaultyDevice final : public HostDevice {
 public:
  using Damage = std::function<void(const Op&)>;

  explicit FaultyDevice(Damage damage)
      : HostDevice({.model = "a faulty device", .precisions = {Precision::fp32}}),
        damage_(std::move(damage)) {}

 private:
  class FaultyStream final : public HostStream {
   public:
    using HostStream::HostStream;
    void run(const Op& op) override {
      open_reference_device()->open_stream()->run(op);
      static_cast<FaultyDevice&>(device()).damage_(op);
    }
  };

  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override {
    return std::make_unique<FaultyStream>(*this, options);
  }

  Damage damage_;
};

template <class OneOp, class Damage>
std::string failure_of(std::string_view name, Damage damage) {
  FaultyDevice device([&](const Op& op) { damage(std::get<OneOp>(op)); });
  return check_case(case_named(name), *device.open_stream()).failure;
}

/// After `damage(op.x, op.y)` in a copy of 105 rows and 24 columns between sliced views.
template <class Damage>
std::string failure_of_copy(Damage damage) {
  return failure_of<op::Combine>("combine/copy_c24_sliced",
                                 [&](const op::Combine& op) { damage(op.x, op.y); });
}

TEST(Verify, AllowsRoundingButCatchesAWrongValue) {
  EXPECT_EQ(failure_of_copy([](View, View y) { y.row<float>(104)[23] *= 1.000001F; }), "");
  EXPECT_THAT(failure_of_copy([](View, View y) { y.row<float>(104)[23] += 0.001F; }),
              HasSubstr("y[104, 23] is "));
}

TEST(Verify, CatchesANanAndAnInfinity) {
  EXPECT_THAT(failure_of_copy([](View, View y) { *y.row<float>(2) = NAN; }), HasSubstr("is nan"));
  EXPECT_THAT(failure_of_copy([](View, View y) { *y.row<float>(2) = INFINITY; }),
              HasSubstr("is inf"));
}

TEST(Verify, CatchesAnUnwrittenValue) {
  OpCase one_row_short = case_named("combine/copy_c24_sliced");
  one_row_short.make = [make = one_row_short.make](OperandMaker& maker) {
    auto op = std::get<op::Combine>(make(maker));
    op.shape = {104, 1, 1, 24};
    return op;
  };
  EXPECT_THAT(check_case(one_row_short, *open_reference_device()->open_stream()).failure,
              HasSubstr("y[104, 0] was not written"));
}

TEST(Verify, CatchesAWriteOutsideAView) {
  for (const auto& [row, column] : {std::pair{0, -1}, {50, 24}, {104, 24}, {105, 0}}) {
    const auto damage = [r = row, c = column](View, View y) { y.row<float>(r)[c] = 0; };
    EXPECT_THAT(failure_of_copy(damage), HasSubstr("of y is no result"));
  }
}

TEST(Verify, CatchesAWriteToAnInput) {
  EXPECT_THAT(failure_of_copy([](View x, View) { *x.row<float>(3) = 0; }),
              HasSubstr("of x is no result"));
}

TEST(Verify, CatchesASwallowedNan) {
  const auto swallow = [](const op::Combine& op) { *op.y.row<float>(0) = 0; };
  EXPECT_THAT(failure_of<op::Combine>("combine/bias_relu_nan", swallow), HasSubstr("not nan"));
}

TEST(Verify, CatchesTheLastBitOfAnExactResult) {
  const auto flip = [](const op::EncodeUpdate& op) { op.sum[0] ^= 1; };
  EXPECT_THAT(failure_of<op::EncodeUpdate>("encode_update/8", flip), HasSubstr("sum[0, 0]"));
  const auto nudge = [](const op::Vote& op) { op.y[0] = std::nextafter(op.y[0], 9.0F); };
  EXPECT_THAT(failure_of<op::Vote>("vote/1x1", nudge), HasSubstr("y[0, 0]"));
}

TEST(Verify, ReportsAnExceptionAsAFailure) {
  EXPECT_EQ(failure_of_copy([](View, View) { throw std::runtime_error("no memory"); }),
            "no memory");
}

TEST(QuickCheck, NamesTheCaseThatFails) {
  FaultyDevice sound([](const Op&) {});
  EXPECT_NO_THROW(quick_check(sound, {}));
  FaultyDevice faulty([](const Op& op) {
    if (const auto* sgd = std::get_if<op::Sgd>(&op)) sgd->velocity[9] += 1;
  });
  EXPECT_THAT([&] { quick_check(faulty, {}); },
              testing::ThrowsMessage<CheckFailed>(HasSubstr("sgd/1016")));
}

}  // namespace
}  // namespace fedbench
