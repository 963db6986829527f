#include "runtime/fit.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <map>

#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kMiB = 1 << 20;

/// Rank r draws on limits[r], and is certain to hold 30 MiB and may hold 50; rank 0 may hold 60.
Fit fit_of(const std::vector<Limit>& limits) {
  const Needs needs{
      {Store::host, "the small part", "lower small", 20 * kMiB, std::vector(9, 20 * kMiB)},
      {Store::host, "the large part", "lower large", 30 * kMiB, std::vector(9, 10 * kMiB)},
      {Store::host, "the record", "", 10 * kMiB, {}, true},
      {Store::disk, "elsewhere", "", 1e15, {1e15}}};
  std::vector<Claim> claims;
  claims.reserve(limits.size());
  for (int rank = 0; const Limit& limit : limits)
    claims.push_back(claim_on(limit, needs, std::array{Store::host}, rank++));
  return judge(claims);
}

TEST(Fit, RanksOfOnePoolShareIt) {
  const Limit first{"a", "node a", 60 * kMiB};
  const Limit second{"b", "node b", 60 * kMiB};
  EXPECT_THAT(fit_of({first, second}).refusals, IsEmpty());
  EXPECT_THAT(fit_of({first, second}).warnings, IsEmpty());

  EXPECT_THAT(fit_of({first, first}).refusals, IsEmpty());
  EXPECT_THAT(fit_of({first, first}).warnings,
              ElementsAre("the run may need up to 110 MiB, but node a is 60 MiB. The largest part "
                          "is the large part: lower large"));
  EXPECT_THAT(fit_of({first, second, second, second}).refusals,
              ElementsAre("the run needs at least 90 MiB, but node b is 60 MiB. The largest part "
                          "is the small part: lower small"));
}

TEST(Fit, ManyNodesGiveOneSentenceAboutTheSmallest) {
  EXPECT_THAT(fit_of({{"a", "node a", 2 * kMiB}, {"b", "node b", kMiB}}).refusals,
              ElementsAre(HasSubstr("node b")));
}

TEST(Fit, ALimitThatMayNotBeEnforcedOnlyWarns) {
  const Fit fit = fit_of({{"a", "a wish", kMiB, false}});
  EXPECT_THAT(fit.refusals, IsEmpty());
  EXPECT_THAT(fit.warnings, ElementsAre(AllOf(HasSubstr("at least 30 MiB"), HasSubstr("a wish"))));
}

/// The enforced limits, beside the machine's total, of a system that has these files.
std::vector<double> group_limits(const std::map<std::string, std::string>& files) {
  ScratchFolder root;
  for (const auto& [name, text] : files) root.write(name, text);
  std::vector<double> bytes;
  for (const Limit& limit : host_memory_limits(root.path())) {
    if (limit.enforced) bytes.push_back(limit.bytes);
  }
  return {bytes.begin() + 1, bytes.end()};
}

TEST(MachineLimits, AreThoseOfTheProcesssGroupAndOfAllAboveIt) {
  EXPECT_THAT(group_limits({}), IsEmpty());
  EXPECT_THAT(group_limits({{"proc/self/cgroup", "0::/job:1/step/task\n"},
                            {"sys/fs/cgroup/job:1/step/task/memory.max", "max\n"},
                            {"sys/fs/cgroup/job:1/step/memory.max", "4096\n"},
                            {"sys/fs/cgroup/job:1/memory.max", "8192\n"},
                            {"sys/fs/cgroup/other/memory.max", "1\n"}}),
              ElementsAre(4096, 8192));
  EXPECT_THAT(
      group_limits({{"proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/job\n0::/\n"},
                    {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n"},
                    {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
      ElementsAre(4096));
  // In a container, the group's own folder may be mounted in the place of the whole tree.
  EXPECT_THAT(group_limits({{"proc/self/cgroup", "4:memory:/docker/abc\n"},
                            {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n"}}),
              ElementsAre(4096));
}

}  // namespace
}  // namespace fedbench
