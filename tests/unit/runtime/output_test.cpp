#include <gmock/gmock.h>

#include <cmath>

#include "core/number_text.hpp"
#include "core/text_table.hpp"
#include "runtime/progress.hpp"

namespace fedbench {
namespace {

TEST(Progress, ALogGetsAFewPlainLines) {
  testing::internal::CaptureStderr();
  Progress progress(stderr);
  progress.begin("round 1", 1000, 1000);
  for (int step = 0; step < 1000; ++step) progress.advance(1);
  progress.say("note");
  progress.begin("round 2", 0);
  progress.end();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("round 1\nnote\nround 1: done in . s, about . s left\n"
                                    "round 2\nround 2: done in . s\n"));
}

TEST(NumberText, DurationsHaveTwoUnitsAtMost) {
  EXPECT_EQ(format_duration(59.4), "59 s");
  EXPECT_EQ(format_duration(59.6), "1 min 0 s");
  EXPECT_EQ(format_duration(100'000), "27 h 46 min");
}

TEST(NumberText, AUnitIsLeftBeforeItNeedsFourDigits) {
  EXPECT_EQ(with_prefix(999.4), "999 ");
  EXPECT_EQ(with_prefix(999.6), "1 k");
  EXPECT_EQ(format_bytes(1000), "0.977 KiB");
  EXPECT_EQ(format_bytes(3 << 29), "1.5 GiB");
}

TEST(TextTable, AlignsByCharacters) {
  EXPECT_EQ(align_columns({{"Röntgen", format_metric(NAN)}, {"CT", format_metric(0.96634)}}),
            "  Röntgen       -\n"
            "  CT       0.9663\n");
}

}  // namespace
}  // namespace fedbench
