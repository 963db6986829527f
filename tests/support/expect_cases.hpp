#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "kernels/verify/verify.hpp"

namespace fedbench {

inline const OpCase& case_named(std::string_view name) {
  const auto found = std::ranges::find(op_cases(), name, &OpCase::name);
  if (found == op_cases().end()) throw std::out_of_range("no op case " + std::string(name));
  return *found;
}

/// Every case but the benchmarks.
inline void expect_cases_pass(Stream& stream) {
  for (const OpCase& op_case : op_cases()) {
    if (op_case.tier == Tier::benchmark || !op_case.suits(stream.options().precision)) continue;
    const Verdict verdict = check_case(op_case, stream);
    EXPECT_TRUE(verdict.passed()) << op_case.name << ": " << verdict.failure;
  }
}

}  // namespace fedbench
