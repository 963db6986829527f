#include "datasets/cohort.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "tests/refusal.hpp"

namespace fedbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

const std::string kClean = "age,crp,label\n61,1.5,1\n47,,0\n80,-0.25,1\n33,120,0\n";

std::string refusal(const std::string& text, const CohortColumns& columns = {}) {
  return refusal_of([&] { parse_cohort(text, columns); });
}

TEST(Cohort, ReadsValuesLabelsAndGaps) {
  const Cohort cohort = parse_cohort(kClean, {});
  EXPECT_THAT(cohort.features, ElementsAre("age", "crp"));
  EXPECT_THAT(cohort.values, ElementsAre(61, 1.5, 47, IsNan(), 80, -0.25, 33, 120));
  EXPECT_THAT(cohort.labels, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(cohort.notes, Contains(HasSubstr("data.features): age, crp.")));
}

TEST(Cohort, FilesAsPeopleSaveThemReadAsTheCleanOne) {
  const std::string clean = parse_cohort(kClean, {}).checksum();
  for (const char* text : {
           "age;crp;label\n61;1,5;1\n47;NA;0\n80;-0,25;1\n33;120;0",
           "age;crp;label\n61;1.5;1\n47;nan;0\n80;-0.25;1\n33;120;0",
           "age;crp;label\n61;1,500;1\n47;;0\n80;-2,5e-1;1\n33;120,000;0",
           "age\tcrp\tlabel\n61\t1,5\t1\n47\tNaN\t0\n80\t-0,25\t1\n33\t120\t0\n",
           "age,crp,label\n61,\"1,5\",1\n47,,0\n80,\"-0,25\",1\n33,120,0\n",
           "\xEF\xBB\xBF"
           "Age, CRP, Label\r\n61, +1.5, 1.0\r\n47, , 0.0\r\n80, -.25, 1\r\n33, 1.2e2, 0\r\n",
           "Ward 3, March,\n\nage,crp,label\n61,1.5,1\n,,\n\n47,,0\n80,-0.25,1\n33,120,0\n\nEnd\n",
           ",id,age,name,crp,target\n0,7,61,A,1.5,Yes\n1,8,47,B,,no\n2,9,80,C,-0.25,yes\n"
           "3,10,33,D,120,NO\n",
           "# age,crp,label\n6.1e+01,1.5e+00,1.0e+00\n4.7e+01,nan,0.0e+00\n80,-2.5e-01,1E+00\n"
           "33,120,0\n",
           "age,crp,label,\n61,1.5,1,\n47,,0,seen twice\n80,-0.25,1,\n33,120,0,\n",
           "label,age,crp\n1,61,1.5\n0,47\n1,80,-0.25\nNA,5,5\n0,33,120\n",
       }) {
    EXPECT_EQ(parse_cohort(text, {}).checksum(), clean) << text;
  }
  EXPECT_NE(parse_cohort(kClean + "1,1,1\n", {}).checksum(), clean);
}

TEST(Cohort, TakesTheNamedColumns) {
  const std::string text =
      "Ly%,Ly#,Result,Ward\n1,5,covid,b\n2,6,flu,A\n3,7,COVID,a\n4,8,none,B\n9,9,,B\n";
  const Cohort cohort = parse_cohort(text, {"result", "Covid", {"Ly#", "Ly%"}, "ward"});
  EXPECT_THAT(cohort.values, ElementsAre(5, 1, 6, 2, 7, 3, 8, 4));
  EXPECT_THAT(cohort.labels, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(cohort.sites, ElementsAre("A", "b"));
  EXPECT_THAT(cohort.site_of, ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(cohort.notes, Contains(HasSubstr("negative is \"flu\" (1), \"none\" (1)")));
  EXPECT_THAT(cohort.notes, Contains(HasSubstr("want of a label: 1, from line 6")));
  EXPECT_THAT(refusal(text, {"Result", "covid", {"ly"}}), HasSubstr("columns 1 and 2 both"));
}

TEST(Cohort, OtherTextInANumberColumnIsAnErrorWithItsPlace) {
  for (const std::string cell :
       {"<5", "n/a", "inf", "1e999", "12 mg", "1.2.3", "\"1,234\"", "0x1"}) {
    EXPECT_THAT(refusal(fmt::format("A title\n{}50,{},1\n", kClean, cell)),
                HasSubstr("line 7, column 2 (crp): "))
        << cell;
  }
  EXPECT_THAT(refusal("a;label\n1.234;1\n950;0\n7;1\n8;0\n"), HasSubstr("decimal mark is \",\""));
  EXPECT_THAT(refusal(kClean + "1,1e31,0\n"), HasSubstr("past the limit"));
}

TEST(Cohort, AColumnOfGroupedThousandsIsNotPassedOverAsText) {
  const auto with_column = [](const std::string& cell) {
    return refusal("a;b;label\n1,5;" + cell + ";1\n2;" + cell + ";0\n3;" + cell + ";1\n4;9;0\n");
  };
  for (const char* cell : {"2 929", "2\u00A0929,5", "1.234.567", "1.234,5", "1,234.5", "12'345"}) {
    EXPECT_THAT(with_column(cell), HasSubstr("thousands must not be grouped")) << cell;
  }
  for (const char* cell : {"01.03.2020", "2020-03-01", "0821 400 01", "Ward 100"}) {
    EXPECT_EQ(with_column(cell), "(accepted)") << cell;
  }
}

TEST(Cohort, ANumberColumnThatIsMostlyGapsOrBoundsIsNotPassedOverAsText) {
  for (const char* cell : {"n/a", "#N/A", "NULL", "-", ".", "None", "<5", ">= 1.5", "\u22645"}) {
    EXPECT_THAT(refusal(fmt::format("a,b,label\n1,9,1\n2,{0},0\n3,{0},1\n4,{0},0\n", cell)),
                HasSubstr("line 3, column 2 (b): "))
        << cell;
  }
  EXPECT_EQ(refusal("a,b,label\n1,9,1\n2,-,0\n3,calm,1\n4,pale,0\n"), "(accepted)");
}

TEST(Cohort, AnUnknownDiagnosisIsNotTakenAsNegative) {
  for (const char* cell : {"n/a", "#N/A", "NULL", "?", "Unknown"}) {
    EXPECT_THAT(refusal(fmt::format("{}5,5,{}\n", kClean, cell), {.positive = "1"}),
                HasSubstr(fmt::format("line 6, column 3 (label): \"{}\" is no diagnosis", cell)));
  }
  EXPECT_EQ(refusal("a,label\n1,+\n2,-\n3,+\n4,-\n", {.positive = "+"}), "(accepted)");
}

TEST(Cohort, ATitleMayHoldTheLabelsName) {
  const std::string clean = parse_cohort(kClean, {}).checksum();
  for (const std::string& text : {
           "Outcome:,COVID\n" + kClean,
           "Labs,,Outcome\n" + kClean,
           std::string("Ward 3, diagnosis\nage;crp;label\n61;1,5;1\n47;;0\n80;-0,25;1\n33;120;0"),
       }) {
    EXPECT_EQ(parse_cohort(text, {}).checksum(), clean) << text;
  }
  const std::string as_value = "a,covid,\n1,covid,seen\n2,no,\n3,covid,\n4,no,\n";
  EXPECT_EQ(parse_cohort(as_value, {"covid", "covid"}).patients(), 4);
}

TEST(Cohort, AStrayQuotationMarkLosesNoPatient) {
  const std::string rest = "1\n2,,0\n3,,1\n4,\"calm\",0\n5,,1\n6,,0\n7,,1\n8,,0\n";
  EXPECT_THAT(refusal("a,note,label\n1,\"pale," + rest),
              HasSubstr("line 2: a quotation mark makes one cell of the next 3 rows"));
  EXPECT_EQ(parse_cohort("a,note,label\n1,\"pale,\ntired\"," + rest, {}).patients(), 8);
}

TEST(Cohort, AColumnThatIsReadHasANameOfItsOwn) {
  const std::string rows = "1,2,3,mg,mg,1\n2,3,4,mg,mg,0\n3,4,5,mg,mg,1\n4,5,6,mg,mg,0\n";
  EXPECT_THAT(refusal("crp,age,crp,u,v,label\n" + rows),
              HasSubstr("line 1: columns 1 and 3 both go by the name \"crp\"; rename or remove"));
  EXPECT_THAT(refusal("a,b,c,u,b,label\n" + rows), HasSubstr("columns 2 and 5 both"));
  EXPECT_THAT(refusal("a,label,c,u,v,label\n" + rows), HasSubstr("columns 2 and 6 both"));
  EXPECT_EQ(refusal("crp,age,crp,u,v,label\n" + rows, {.features = {"age"}}), "(accepted)");
  EXPECT_THAT(parse_cohort("Ly%,Ly#,c,unit,unit,label\n" + rows, {}).notes,
              Contains(HasSubstr("text or empty: unit, unit.")));
}

TEST(Cohort, RefusesWhatItWouldHaveToGuess) {
  EXPECT_THAT(refusal(""), HasSubstr("no table of patients"));
  EXPECT_THAT(refusal({"PK\3\4\0\0", 6}), HasSubstr("save it as CSV"));
  EXPECT_THAT(refusal("a,label\n"), HasSubstr("no row below the header"));
  EXPECT_THAT(refusal("Title\na;b;sick\n1;2;1\n"), HasSubstr("Line 2 has: a, b, sick"));
  EXPECT_THAT(refusal("a,class,target\n1,1,0\n"), HasSubstr("several columns"));
  EXPECT_THAT(refusal(kClean, {.label = "covid"}), HasSubstr("no column \"covid\""));
  EXPECT_THAT(refusal(kClean, {.positive = "yes"}), HasSubstr("0 patients are positive"));
  EXPECT_THAT(refusal(kClean + "1,2,3\n"),
              HasSubstr("line 6, column 3 (label): is \"3\" positive"));
  EXPECT_THAT(refusal(kClean + "1,2,5,0\n"), HasSubstr("line 6 has 4 cells"));
  EXPECT_THAT(refusal("label,a,\n1,2,\n0,3,5,\n"), HasSubstr("line 3 has 3 cells"));
  EXPECT_THAT(refusal("label,a,b\n1,2,\n0,3\n1,4,5\n0,1,1\n"), HasSubstr("line 3 has 2 cells"));
  EXPECT_THAT(refusal(kClean, {.features = {"ldh"}}),
              HasSubstr("no column \"ldh\" (data.features)"));
  EXPECT_THAT(refusal(kClean, {.features = {"age", "AGE"}}), HasSubstr("twice"));
  EXPECT_THAT(refusal(kClean, {.features = {"label"}}), HasSubstr("which is the label"));
  EXPECT_THAT(refusal(kClean, {.site = "crp"}), HasSubstr("line 3, column 2 (crp): the site is"));
}

TEST(Cohort, TheSyntheticOneHasThePapersShape) {
  const Cohort cohort = parse_cohort(synthetic_cohort_csv(3528, {}), {.site = "site"});
  EXPECT_EQ(cohort.patients(), 3528);
  EXPECT_EQ(std::ranges::count(cohort.labels, 1), 2581);
  EXPECT_EQ(std::ranges::count(cohort.site_of, 0), 479);
  EXPECT_EQ(std::ranges::count(cohort.site_of, 1), 619);
  ASSERT_EQ(cohort.features.size(), 14);
  int gaps = 0;
  for (std::size_t index = 0; index < cohort.values.size(); ++index) {
    const double value = cohort.values[index];
    gaps += std::isnan(value) ? 1 : 0;
    const auto [least, most] = index % 14 == 0 ? std::pair(0, 120) : std::pair(1, 7);
    ASSERT_TRUE(std::isnan(value) ||
                (value == std::round(value) && value >= least && value <= most));
  }
  EXPECT_GT(gaps, 1000);
}

}  // namespace
}  // namespace fedbench
