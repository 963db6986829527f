#include "datasets/tables/cohort.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>

#include "core/error.hpp"
#include "tests/support/refusal.hpp"

namespace fedbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

const std::string kClean = "age,crp,label\n61,1.5,1\n47,,0\n80,-0.25,1\n33,120,0\n";

std::string refusal(const std::string& text, const ReadingOptions& columns = {}) {
  return refusal_of([&] { parse_cohort(text, columns); });
}

TEST(Cohort, ReadsValuesLabelsAndGaps) {
  const Cohort cohort = parse_cohort(kClean, {});
  EXPECT_THAT(cohort.features, ElementsAre("age", "crp"));
  EXPECT_THAT(cohort.values, ElementsAre(61, 1.5, 47, IsNan(), 80, -0.25, 33, 120));
  EXPECT_THAT(cohort.labels, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(cohort.notes.sentences, Contains(HasSubstr("data.features): age, crp.")));
}

TEST(Cohort, FilesAsPeopleSaveThemReadAsTheCleanOne) {
  const std::string clean = parse_cohort(kClean, {}).checksum();
  for (const char* text : {
           "age;crp;label\n61;1,5;1\n47;NA;0\n80;-0,25;1\n33;120;0",
           "age;crp;label\n61;1.5;1\n47;nan;0\n80;-0.25;1\n33;120;0",
           "age;crp;label\n61;1,500;1\n47;;0\n80;-2,5e-1;1\n33;120,000;0",
           "age\tcrp\tlabel\n61\t1,5\t1\n47\tNaN\t0\n80\t-0,25\t1\n33\t120\t0\n",
           "age,crp,label\n61,\"1,5\",1\n47,,0\n80,\"-0,25\",1\n33,120,0\n",
           "Age, CRP, Label\r\n61, +1.5, 1.0\r\n47, , 0.0\r\n80, -.25, 1\r\n33, 1.2e2, 0\r\n",
           "age,crp,label\n61,1.5,1\n47,n/a,0\n80,-0.25,1\n33,120,0\n9,9,?\n",
           "age,crp,label\n61,1.5,1\n47,?,0\n80,-0.25,1\n33,120,0\n9,9,NULL\n",
           "Ward 3, March,\n\nage,crp,label\n61,1.5,1\n,,\n\n47,,0\n80,-0.25,1\n33,120,0\n\nEnd\n",
           (",id,age,name,crp,target\n0,7,61,A,1.5,Yes\n1,8,47,B,,no\n2,9,80,C,-0.25,yes\n"
            "3,10,33,D,120,NO\n"),
           ("# age,crp,label\n6.1e+01,1.5e+00,1.0e+00\n4.7e+01,nan,0.0e+00\n80,-2.5e-01,1E+00\n"
            "33,120,0\n"),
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
  const Cohort cohort = parse_cohort(text, {.label = "result",
                                            .site = "ward",
                                            .positive = {"Covid"},
                                            .negative = {"*"},
                                            .features = {"Ly#", "Ly%"}});
  EXPECT_THAT(cohort.values, ElementsAre(5, 1, 6, 2, 7, 3, 8, 4));
  EXPECT_THAT(cohort.labels, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(cohort.sites, ElementsAre("A", "b"));
  EXPECT_THAT(cohort.site_of, ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(cohort.notes.sentences, Contains(HasSubstr("negative is \"flu\" (1), \"none\" (1)")));
  EXPECT_THAT(cohort.notes.sentences, Contains(HasSubstr("by their label: an empty cell (1)")));
  EXPECT_THAT(
      refusal(text,
              {.label = "Result", .positive = {"covid"}, .negative = {"*"}, .features = {"ly"}}),
      HasSubstr("columns 1 and 2 both"));
}

TEST(Cohort, OtherTextInANumberColumnIsAnErrorWithItsPlace) {
  for (const std::string cell :
       {"<5", "not done", "inf", "1e999", "12 mg", "1.2.3", "\"1,234\"", "0x1"}) {
    EXPECT_THAT(refusal(fmt::format("A title\n{}50,{},1\n", kClean, cell)),
                HasSubstr("line 7, column 2 (crp): "))
        << cell;
  }
  EXPECT_THAT(refusal("a;label\n1.234;1\n950;0\n7;1\n8;0\n"), HasSubstr("data.decimal"));
  EXPECT_THAT(refusal(kClean + "1,1e31,0\n"), HasSubstr("past the limit"));
}

TEST(Cohort, GroupedThousandsAreRead) {
  for (const auto& [cell, value] : {std::pair("2 929", 2929.0),
                                    {"2\u00A0929,5", 2929.5},
                                    {"1.234.567", 1234567},
                                    {"1.234,5", 1234.5},
                                    {"12'345", 12345},
                                    {"2.102", 2102}}) {
    const std::string text = fmt::format("a;b;label\n1,5;{};1\n2;7;0\n3;8;1\n4;9;0\n", cell);
    EXPECT_EQ(parse_cohort(text, {}).values[1], value) << cell;
  }
  EXPECT_THAT(parse_cohort("a,label\n\"208,000\",1\n950,0\n7,1\n8,0\n", {}).values,
              ElementsAre(208000, 950, 7, 8));
}

TEST(Cohort, AMarkThatMayGroupThousandsIsAskedAbout) {
  for (const char* rows :
       {"a\tlabel\n2.102\t1\n601\t0\n7\t1\n8\t0\n", "a,label\n2.102,1\n601,0\n7,1\n8,0\n"}) {
    EXPECT_THAT(refusal(rows), HasSubstr("\"2.102\" may be a fraction, or thousands"));
    EXPECT_EQ(parse_cohort(rows, {.decimal = ','}).values[0], 2102);
    EXPECT_EQ(parse_cohort(rows, {.decimal = '.'}).values[0], 2.102);
  }
}

TEST(Cohort, AllBadCellsAreListedWithWhatSettlesThem) {
  const std::string text = "a,b,label\n1,<5,1\n2,None,0\nlost,<5,1\n4,9,0\n";
  EXPECT_THAT(
      refusal(text),
      HasSubstr("line 2, column 2 (b): \"<5\" is a bound, not a number; also on line 4\n"
                "line 3, column 2 (b): \"None\" is not a number\n"
                "line 4, column 1 (a): \"lost\" is not a number\n"
                "Mend these cells, or add: --set data.bounds=limit --set data.missing=None,lost"));
  EXPECT_THAT(parse_cohort(text, {.missing = {"None", "lost"}, .bounds_as_limits = true}).values,
              ElementsAre(1, 5, 2, IsNan(), IsNan(), 5, 4, 9));
  EXPECT_THAT(parse_cohort(text, {.missing = {"None", "lost", "<5"}}).values[1], IsNan());
}

TEST(Cohort, AThirdDiagnosisIsNeverTakenAsNegative) {
  const std::string text =
      "a,label\n1,Detected\n2,Not detected\n3,Pending\n4,Detected\n5,Not detected\n";
  EXPECT_THAT(refusal(text, {.positive = {"Detected"}}),
              HasSubstr("--set 'data.negative=[\"Not detected\"]' --set data.drop_labels=Pending"));
  EXPECT_THAT(parse_cohort(text, {.drop_labels = {"pending"}}).labels, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(
      parse_cohort("a,label\n1,0\n2,1\n3,4\n4,0\n", {.positive = {"1", "2", "3", "4"}}).labels,
      ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(parse_cohort("a,label\n1,+\n2,-\n3,+\n4,-\n", {}).labels, ElementsAre(1, 0, 1, 0));
}

TEST(Cohort, TextWithFewValuesBecomesFeatures) {
  const Cohort cohort = parse_cohort(
      "sex,cough,group,code,label\nM,TRUE,A,1,1\nF,false,B,2,0\nF,,AB,3,1\n"
      "M,yes,,1,0\nM,no,a,2,1\nF,no,B,3,0\n",
      {.categorical = {"code"}});
  EXPECT_THAT(cohort.features, ElementsAre("sex=M", "cough", "group=A", "group=AB", "group=B",
                                           "code=1", "code=2", "code=3"));
  EXPECT_THAT(std::vector(&cohort.values[16], &cohort.values[32]),
              ElementsAre(0, IsNan(), 0, 1, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 0));
}

/// Forty rows of noise, sorted by their label, and one more column.
std::string with_column(const std::string& name, const std::function<std::string(int)>& cell) {
  std::string text = fmt::format("{},crp,label\n", name);
  for (int row = 0; row < 40; ++row) {
    text += fmt::format("{},{},{}\n", cell(row), RandomKey{1}.uniform(row), row / 20);
  }
  return text;
}

TEST(Cohort, IdsDatesSitesAndTheLabelsEchoAreNoFeaturesUnlessNamed) {
  using Cell = std::function<std::string(int)>;
  const auto from = [](int first, int step) {
    return Cell([=](int row) { return std::to_string(first + row * step % 97); });
  };
  for (const auto& [name, cell] : std::vector<std::pair<std::string, Cell>>{
           {"record_id", from(0, 13)},
           {"SampleNo", from(0, 13)},
           {"lfd", from(500, 2)},
           {"visitDate", from(0, 13)},
           {"admitted", from(44200, 13)},
           {"center", from(0, 0)},
           {"seen", [](int row) { return fmt::format("2020-03-0{}", row % 3 + 1); }},
           {"result", [](int row) { return row < 20 ? "clear" : "ill"; }}}) {
    const std::string text = with_column(name, cell);
    EXPECT_THAT(parse_cohort(text, {}).features, ElementsAre("crp")) << name;
    EXPECT_THAT(parse_cohort(text, {.features = {name}}).features[0], HasSubstr(name));
  }
  for (const char* name : {"uric_acid", "body mass index", "covid", "NO", "exudate", "time"}) {
    EXPECT_THAT(parse_cohort(with_column(name, from(0, 13)), {}).features,
                ElementsAre(name, "crp"));
  }
}

TEST(Cohort, APatientsRowsAndEqualRowsShareAGroup) {
  const auto visit = [](int row) { return std::to_string(row / 4); };
  const Cohort visits = parse_cohort(with_column("Patient No", visit), {});
  EXPECT_EQ(visits.people, 10);
  EXPECT_EQ(visits.groups[7], 4);
  EXPECT_THAT(refusal(with_column("encounter", visit)), HasSubstr("--set data.patient=encounter"));
  EXPECT_THAT(parse_cohort(kClean + "47,NA,0\n", {}).groups, ElementsAre(0, 1, 2, 3, 1));
  const Cohort coarse =
      parse_cohort(with_column("cough", [](int row) { return std::to_string(row % 2); }),
                   {.features = {"cough"}});
  EXPECT_EQ(coarse.groups.back(), 39);
}

TEST(Cohort, AGivenSplitMustNotShareAPatient) {
  const std::string text = "mrn,a,split,label\n1,1,train,0\n2,2,train,1\n3,3,test,0\n2,4,test,1\n";
  EXPECT_THAT(refusal(text), HasSubstr("data.allow_overlap"));
  EXPECT_EQ(parse_cohort(text, {.allow_overlap = true}).splits[3], Split::test);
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
  EXPECT_EQ(parse_cohort(as_value, {.label = "covid", .positive = {"covid"}}).patients(), 4);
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
              HasSubstr("columns 1 and 3 both go by the name \"crp\"; rename or remove"));
  EXPECT_THAT(refusal("a,b,c,u,b,label\n" + rows), HasSubstr("columns 2 and 5 both"));
  EXPECT_THAT(refusal("a,label,c,u,v,label\n" + rows), HasSubstr("columns 2 and 6 both"));
  EXPECT_EQ(refusal("crp,age,crp,u,v,label\n" + rows, {.features = {"age"}}), "(accepted)");
  EXPECT_THAT(parse_cohort("Ly%,Ly#,c,unit,unit,label\n" + rows, {}).notes.sentences,
              Contains(HasSubstr("as text: unit, unit.")));
}

TEST(Cohort, RefusesWhatItWouldHaveToGuess) {
  EXPECT_THAT(refusal(""), HasSubstr("there is no header"));
  EXPECT_THAT(refusal("63,1,?,0\n67,1,4,2\n"), HasSubstr("line 1 has only numbers"));
  EXPECT_THAT(refusal("a,label\n"), HasSubstr("no rows below the header"));
  EXPECT_THAT(refusal("Title\na;b;sick\n1;2;1\n"),
              HasSubstr("data.label=sick\nLine 2 has: a, b, sick"));
  EXPECT_THAT(refusal("a,class,target\n1,1,0\n"), HasSubstr("several columns"));
  EXPECT_THAT(refusal(kClean, {.label = "covid"}), HasSubstr("no column \"covid\""));
  EXPECT_THAT(refusal(kClean, {.positive = {"yes"}}), HasSubstr("no label is yes"));
  EXPECT_THAT(refusal(kClean + "1,2,3\n"), HasSubstr("data.drop_labels=3"));
  EXPECT_THAT(refusal(kClean + "1,2,5,0\n"), HasSubstr("line 6, column 4: the row has more cells"));
  EXPECT_THAT(refusal("label,a,\n1,2,\n0,3,5,\n"), HasSubstr("line 3, column 3: the row has more"));
  EXPECT_THAT(refusal("label,a,b\n1,2,\n0,3\n1,4,5\n0,1,1\n"),
              HasSubstr("line 3, column 3 (b): the row has fewer"));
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

/// Four visits for each of 100 patients, with a random label, in order or not.
std::string visits(std::string_view column, bool shuffled,
                   const std::function<std::string(int, int)>& cell) {
  std::mt19937 random(1);
  std::vector<std::string> rows;
  for (int patient = 0; patient < 100; ++patient) {
    const int label = static_cast<int>(random() % 2);
    for (int visit = 0; visit < 4; ++visit) {
      rows.push_back(fmt::format("{}.5,{},{}\n", random() % 1000, cell(patient, label), label));
    }
  }
  if (shuffled) std::ranges::shuffle(rows, random);
  std::string text = fmt::format("crp,{},label\n", column);
  for (const std::string& row : rows) text += row;
  return text;
}

TEST(Cohort, AsksAboutNumbersThatRepeatAsPatientsDo) {
  for (const bool shuffled : {false, true}) {
    const std::string text = visits(
        "RID", shuffled, [](int patient, int) { return fmt::to_string(patient * 37 % 1009); });
    EXPECT_THAT(refusal(text), HasSubstr("--set data.patient=RID"));
  }
  const auto telling = [](int patient, int label) {
    return fmt::to_string(100 * label + patient % 40);
  };
  EXPECT_THAT(parse_cohort(visits("score", true, telling), {}).features, Contains("score"));
}

TEST(Cohort, ALabelAsANumberAndALongIdAreNoFeatures) {
  const auto copy = [](int, int label) { return fmt::to_string(label); };
  EXPECT_THAT(parse_cohort(visits("Result", true, copy), {}).features, ElementsAre("crp"));
  int code = 0;
  const auto barcode = [&](int, int) { return fmt::to_string(7'000'000 + 1013 * ++code); };
  EXPECT_THAT(parse_cohort(visits("bar", true, barcode), {}).features, ElementsAre("crp"));
}

TEST(Cohort, AsksAboutACodeForAGap) {
  const auto coded = [](int patient, int) {
    return patient % 9 == 0 ? "-999" : fmt::to_string(patient % 7);
  };
  EXPECT_THAT(refusal(visits("hb", true, coded)), HasSubstr("data.missing"));
  EXPECT_EQ(parse_cohort(visits("hb", true, coded), {.missing = {"-999"}}).features.size(), 2);
}

TEST(Cohort, OnesAndBlanksAreTicks) {
  EXPECT_THAT(parse_cohort("copd,label\n1,1\n,0\n,1\n1,0\n", {}).values, ElementsAre(1, 0, 0, 1));
}

TEST(Cohort, ThousandsBehindSemicolonsAreAskedAbout) {
  EXPECT_THAT(refusal("plt;label\n208,000;1\n150,000;0\n310,000;1\n99,000;0\n"),
              HasSubstr("data.decimal"));
}

TEST(Cohort, RowsThatAreEqualByChanceDoNotChainPatients) {
  std::mt19937 random(2);
  std::string text = "a,b,c,d,e,f,g,h,i,j,label,patient_id\n";
  for (int row = 0; row < 3000; ++row) {
    for (int column = 0; column < 11; ++column) text += fmt::format("{},", random() % 2);
    text += fmt::format("{}\n", row / 4);
  }
  const Cohort cohort = parse_cohort(text, {});
  EXPECT_EQ(std::set(cohort.groups.begin(), cohort.groups.end()).size(), 750);
}

}  // namespace
}  // namespace fedbench
