// The names, ranges and counts are those of the paper's cohort. Every distribution is our
// invention.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "datasets/tables/cohort.hpp"

namespace fedbench {
namespace {

struct LabTest {
  std::string_view name;
  double usual_grade;
  double shift;    ///< Added to the grade of a positive patient.
  double missing;  ///< The chance that it was not measured.
};

constexpr std::array kLabTests{LabTest{"DDIM", 2.8, 0.7, 0.25}, LabTest{"HGB", 4.0, 0.4, 0.03},
                               LabTest{"PLT", 4.2, -0.6, 0.03}, LabTest{"PTT", 3.5, 0.2, 0.15},
                               LabTest{"RBC", 3.8, 0.3, 0.05},  LabTest{"WBC", 4.6, -1.1, 0.03},
                               LabTest{"cCRP", 3.2, 1.0, 0.05}, LabTest{"cDBIL", 2.5, 0.0, 0.30},
                               LabTest{"cGGT", 3.0, 0.3, 0.12}, LabTest{"cGPT", 2.9, 0.5, 0.08},
                               LabTest{"cHST", 3.4, 0.0, 0.10}, LabTest{"cKREA", 3.3, 0.1, 0.04},
                               LabTest{"cLDH", 3.0, 1.3, 0.12}};

std::string lab_grades(bool positive, RandomKey key) {
  // How ill a patient is moves all the values together.
  const double severity = key.with("severity").normal(0);
  const RandomKey spread = key.with("spread");
  const RandomKey gaps = key.with("gaps");
  std::string cells;
  for (std::size_t index = 0; index < kLabTests.size(); ++index) {
    const LabTest& test = kLabTests[index];
    cells += ',';
    if (gaps.uniform(index) < test.missing) continue;
    const double level = test.usual_grade + test.shift * ((positive ? 1 : 0) + 0.3 * severity) +
                         spread.normal(index);
    cells += std::to_string(std::clamp(std::lround(level), 1L, 7L));
  }
  return cells;
}

}  // namespace

std::string synthetic_cohort_csv(int patients, RandomKey key) {
  const auto scaled = [patients](double of_3528) { return std::lround(patients * of_3528 / 3528); };
  std::string text = "Age";
  for (const LabTest& test : kLabTests) text += fmt::format(",{}", test.name);
  text += ",site,label\n";
  for (int patient = 0; patient < patients; ++patient) {
    const RandomKey own = key.with(patient);
    const bool positive = patient < scaled(2581);
    // The registry has only positive patients. The two hospitals share the rest as 479 to 619.
    const bool first_hospital = patient * 479LL % 1098 < 479;
    const char* hospital = first_hospital ? "hospital_a" : "hospital_b";
    const double age = (positive ? 63 : 58) + 17 * own.with("age").normal(0);
    text += fmt::format("{}{},{},{:d}\n", std::clamp(std::lround(age), 0L, 120L),
                        lab_grades(positive, own), patient < scaled(2430) ? "registry" : hospital,
                        positive);
  }
  return text;
}

}  // namespace fedbench
