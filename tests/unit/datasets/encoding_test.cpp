#include "datasets/tables/encoding.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "datasets/tables/cohort.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

EncodedRows encode_text(const std::string& text, const Cohort& trained) {
  ScratchFolder folder;
  return encode_rows(folder.write("rows.csv", text), trained.encoding, {});
}

TEST(Encoding, TheTrainingRowsEncodeToTheirValuesInAnyOrderOfColumns) {
  const std::vector<std::vector<std::string>> cells{{"1.5", "-2", "30", "NA"},
                                                    {"yes", "No", "y", ""},
                                                    {"M", "f", "F", "?"},
                                                    {"10", "9", "2.0", "-"},
                                                    {"1", "1", "1", ""}};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::string training = "crp,smoker,sex,grade,cough,label\n";
    std::string reversed = "cough;GRADE;sex;smoker;crp;extra\n";
    for (int row = 0; row < 24; ++row) {
      std::string line = "x\n";
      for (std::size_t column = 0; column < cells.size(); ++column) {
        const std::string& cell =
            cells[column][RandomKey{seed}.with(row).below(3 + seed % 2, column)];
        training += cell + ',';
        line.insert(0, cell + ';');
      }
      training += fmt::format("{}\n", row % 2);
      reversed += line;
    }
    const Cohort cohort =
        parse_cohort(training, {.categorical = {"grade"}, .drop_first_level = seed % 4 > 1});
    for (const std::string& text : {training, reversed}) {
      const EncodedRows rows = encode_text(text, cohort);
      EXPECT_THAT(rows.values, testing::Pointwise(testing::NanSensitiveDoubleEq(), cohort.values));
      EXPECT_EQ(rows.lines.back(), 25);
    }
  }
}

TEST(Encoding, DropsTheLowestNumberAndTellsItFromAnUnseenLevel) {
  const Cohort cohort = parse_cohort("grade,ill,label\n10,no,0\n9,yes,1\n20,no,0\n9,no,1\n",
                                     {.categorical = {"grade"}, .drop_first_level = true});
  EXPECT_THAT(cohort.features, ElementsAre("grade=10", "grade=20", "ill"));
  EXPECT_THAT(encode_text("grade,ill\n9.0,TRUE\n20,\nNA,0\n", cohort).values,
              ElementsAre(0, 0, 1, 0, 1, IsNan(), IsNan(), IsNan(), 0));
  for (const auto& [text, problem] :
       {std::pair("grade,ill\n9,no\n3,no\n",
                  "line 3, column 1 (grade): \"3\" is none of the values in training (9, 10, 20)"),
        {"grade,ill\n9,maybe\n", "neither yes nor no"},
        {"grade,age\n9,50\n", "missing: \"ill\""}}) {
    const std::string rows = text;
    EXPECT_THAT(refusal_of([&] { encode_text(rows, cohort); }), HasSubstr(problem));
  }
}

const std::string kThreeClasses =
    "age,label,split,ward,patient\n1,b,train,X,p\n2,normal,val,Y,q\n3,a,test,X,r\n9,,train,X,z\n"
    "4,b,train,X,p\n5,normal,train,Y,s\n6,a,train,Y,t\n";

TEST(ManyClasses, AreReadOnlyOnRequestAndBecomeAnIndex) {
  EXPECT_THAT(refusal_of([] { parse_cohort(kThreeClasses, {}); }), HasSubstr("data.positive"));
  const Cohort cohort = parse_cohort(kThreeClasses, {.site = "ward", .many_classes = true});
  EXPECT_THAT(cohort.labels, ElementsAre(2, 0, 1, 2, 0, 1));
  const DatasetIndex dataset = index_of(cohort);
  EXPECT_THAT(dataset.classes, ElementsAre("normal", "a", "b"));
  EXPECT_FALSE(dataset.synthetic());
  EXPECT_EQ(dataset.samples[1].split, Split::val);
  EXPECT_EQ(dataset.samples[3], (Sample{.name = "row 3",
                                        .label = 2,
                                        .split = Split::train,
                                        .source = "X",
                                        .patient = "p",
                                        .group = 0,
                                        .row = 3}));
  EXPECT_THAT(
      refusal_of([] { parse_cohort(kThreeClasses + "7,c,train,Y,u\n", {.many_classes = true}); }),
      HasSubstr("\"c\" has one row"));
}

TEST(ManyClasses, CountTheValidationSplitInTheChecksum) {
  std::string without = kThreeClasses;
  without.replace(without.find("val"), 3, "train");
  for (const bool many : {false, true}) {
    const ReadingOptions options{.positive = {"a"}, .negative = {"*"}, .many_classes = many};
    const Cohort cohort = parse_cohort(kThreeClasses, options);
    EXPECT_EQ(cohort.classes.size(), 2);
    EXPECT_EQ(cohort.checksum() != parse_cohort(without, options).checksum(), many);
  }
}

}  // namespace
}  // namespace fedbench
