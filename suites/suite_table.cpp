#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "core/error.hpp"
#include "suites/ensemble/study.hpp"
#include "suites/ensemble/summary.hpp"
#include "suites/strategies/study.hpp"
#include "suites/suite.hpp"
#include "suites/surveillance/study.hpp"
#include "suites/symptoms/study.hpp"

namespace fedbench {

std::span<const Suite> suites() {
  static const std::array kSuites{
      Suite{
          .name = "ensemble",
          .summary = "Hospitals train eight CNNs each, and the best two of each vote",
          .paper = "Ensemble Federated Learning: an approach for collaborative pneumonia diagnosis",
          .run = ensemble::run,
          .summarise = ensemble::summarise},
      strategies::suite(),
      surveillance::suite(),
      symptoms::suite(),
  };
  return kSuites;
}

const Suite& find_suite(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Suite& suite : suites()) {
    if (suite.name == name) return suite;
    names.push_back(suite.name);
  }
  throw InputError(fmt::format("unknown suite \"{}\": use {}", name, fmt::join(names, ", ")));
}

}  // namespace fedbench
