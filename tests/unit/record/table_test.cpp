#include "record/table.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "core/error.hpp"
#include "kernels/random.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::IsNan;

TEST(Table, CellsLeftOutAreUndefined) {
  Table table;
  table.append({{"method", "fedavg"}, {"round", 1}});
  table.append({{"mu", 0.5F}});
  EXPECT_THAT(table.texts("method"), ElementsAre("fedavg", ""));
  EXPECT_THAT(table.integers("round"), ElementsAre(1, -1));
  EXPECT_THAT(table.reals("mu"), ElementsAre(IsNan(), 0.5));
}

TEST(Table, SortsStably) {
  Table table(
      {{"run", std::vector<std::int64_t>{1, 0, 1, 0}}, {"at", std::vector{0.0, 1.0, 2.0, 3.0}}});
  table.sort_by("run");
  EXPECT_THAT(table.reals("at"), ElementsAre(1, 3, 0, 2));
}

TEST(Table, ARefusedRowChangesNothing) {
  Table table;
  table.append({{"a", 1}, {"b", 2}});
  EXPECT_THROW(table.append({{"a", 3}, {"b", 0.5}}), std::logic_error);
  EXPECT_THROW(table.append({{"a", 3}, {"a", 4}}), std::logic_error);
  EXPECT_THAT(table.integers("a"), ElementsAre(1));
}

TEST(Table, AppendsAnotherByColumnName) {
  Table table;
  table.append({{"a", 1}, {"b", 0.5}});
  Table other;
  other.append({{"c", "x"}, {"a", 2}});
  table.append_rows(other);
  EXPECT_THROW(table.append_rows(Table({{"c", std::vector{1.0}}})), std::logic_error);
  EXPECT_THAT(table.integers("a"), ElementsAre(1, 2));
  EXPECT_THAT(table.reals("b"), ElementsAre(0.5, IsNan()));
  EXPECT_THAT(table.texts("c"), ElementsAre("", "x"));
}

TEST(Table, WhereKeepsRowsThatMatchEveryCell) {
  Table table;
  for (int row = 0; row < 6; ++row) {
    table.append({{"row", row}, {"client", row % 3}, {"split", row < 4 ? "val" : "test"}});
  }
  EXPECT_THAT(table.where({{"client", 0}, {"split", "val"}}).integers("row"), ElementsAre(0, 3));
  EXPECT_THAT(table.where({{"client", 9}}).integers("row"), ElementsAre());
  EXPECT_THROW((void)table.where({{"client", "0"}}), InputError);
  EXPECT_THROW((void)table.reals("absent"), InputError);
}

std::string digest_of(const std::vector<Row>& rows) {
  Record record;
  for (const Row& row : rows) record.results["rounds"].append(row);
  return record.digest();
}

TEST(Digest, IgnoresTheOrderOfRowsAndColumns) {
  std::vector<Row> ordered(8);
  std::vector<Row> mixed;
  for (int row = 0; row < 8; ++row) ordered[row] = {{"a", row / 2}, {"b", row * 0.1}};
  for (const int row : shuffled({0, 1, 2, 3, 4, 5, 6, 7}, RandomKey{1})) {
    mixed.push_back({ordered[row][1], ordered[row][0]});
  }
  EXPECT_EQ(digest_of(ordered), digest_of(mixed));
}

TEST(Digest, SeesEveryChangeToAResult) {
  EXPECT_NE(digest_of({{{"a", 1.0}}}), digest_of({{{"a", 1.0 + 0x1p-52}}}));
  EXPECT_NE(digest_of({{{"a", 0}}}), digest_of({{{"a", 0.0}}}));
  EXPECT_NE(digest_of({{{"a", 0}}}), digest_of({{{"b", 0}}}));
  EXPECT_NE(digest_of({{{"a", "x"}, {"b", "yz"}}}), digest_of({{{"a", "xy"}, {"b", "z"}}}));
  EXPECT_NE(digest_of({{{"a", 1}, {"b", 1}}, {{"a", 2}, {"b", 2}}}),
            digest_of({{{"a", 1}, {"b", 2}}, {{"a", 2}, {"b", 1}}}));
}

TEST(Digest, TakesEveryNanAsTheSame) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(digest_of({{{"auc", kNan}}}), digest_of({{{"auc", -kNan}}}));
}

TEST(Digest, CoversFinalWeightsButNoMeasurement) {
  Record record;
  const std::string empty = record.digest();
  record.measurements["timing"].append({{"seconds", 1.5}});
  record.notes = {"NCCL"};
  record.ranks = 7;
  EXPECT_EQ(record.digest(), empty);
  Record other = record;
  add_final_model(record, {.method = "m", .sha256 = "a"});
  add_final_model(other, {.method = "m", .sha256 = "b"});
  EXPECT_NE(record.digest(), other.digest());
}

}  // namespace
}  // namespace fedbench
