// The suites' tests cover these readers through the program; here is what they have in common.
#include <gmock/gmock.h>

#include <sstream>

#include "datasets/tables/cohort.hpp"
#include "datasets/text/symptom_lists.hpp"
#include "datasets/text/word_vectors.hpp"
#include "tests/support/refusal.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;

WordVectors vectors_in(const std::string& text) {
  std::istringstream input(text);
  return read_word_vectors(input, {"fever"});
}

TEST(WordVectors, AHeaderThatClaimsAHugeSizeIsRefused) {
  for (const std::string header :
       {"1 524288", "1 4000000000", "1 1e300", "1000000001 2", "18446744073709551616 2"}) {
    for (const std::string rest : {"\n", "\nfever 1 2\n"}) {
      EXPECT_THAT(refusal_of([&] { vectors_in(header + rest); }), HasSubstr("line 1: it announces"))
          << header;
    }
  }
  EXPECT_THAT(refusal_of([] { vectors_in("1 524287\nfever 1 2\n"); }), HasSubstr("has 2 values"));
}

TEST(WordVectors, TheHeadOfALongFileIsRead) {
  EXPECT_THAT(vectors_in("1000000000 2\nfever 1 2\n").words.at("fever"),
              testing::ElementsAre(1, 2));
}

TEST(Tables, RsRowNamesAreRefusedWithAdviceThatWorks) {
  // write.table leaves the column of row names out of the header, and write.csv calls it "".
  const std::string from_write_table = R"("symptom","probability","label"
"1","rash",0.5,1
"2","cough",0.1,0
"3","fever",0.2,1
"4","pain",0.3,0
)";
  const std::string from_write_csv = R"("",)" + from_write_table;
  const auto advises = testing::AllOf(HasSubstr("the header has 3 cells, but every row has 4"),
                                      HasSubstr("write.csv"));
  EXPECT_THAT(refusal_of([&] { parse_cohort(from_write_table, {}); }), advises);
  EXPECT_THAT(refusal_of([&] { parse_prevalence(from_write_table); }), advises);
  EXPECT_THAT(refusal_of([&] { parse_phrases(from_write_table); }), advises);
  EXPECT_THAT(parse_cohort(from_write_csv, {}).values, testing::ElementsAre(0.5, 0.1, 0.2, 0.3));
  EXPECT_EQ(parse_prevalence(from_write_csv).at(1).symptom, "cough");
  EXPECT_EQ(parse_phrases(from_write_csv).at(1), "cough");
}

TEST(Tables, ASeparatorAtTheEndOfEachRowIsNoRowName) {
  EXPECT_EQ(parse_cohort("a,label\n1,1,\n2,0,\n3,1,\n4,0,\n", {}).patients(), 4);
  EXPECT_EQ(parse_phrases("symptom,code\nrash,R21,skin\ncough,R05,chest\n").at(1), "cough");
}

}  // namespace
}  // namespace fedbench
