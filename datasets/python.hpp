// Runs the Python package fedbench_report.
#pragma once

#include <string>
#include <vector>

namespace fedbench {

/// Replaces this process with `python -m fedbench_report ARGUMENTS`, under $FEDBENCH_PYTHON or else
/// the first usual interpreter that has the `libraries`. Throws InputError if there is none.
[[noreturn]] void become_report_package(const std::vector<std::string>& libraries,
                                        std::vector<std::string> arguments);

/// Runs that command in a child process, and returns its output. Throws InputError with that output
/// if the child fails.
std::string report_package_output(const std::vector<std::string>& libraries,
                                  std::vector<std::string> arguments);

}  // namespace fedbench
