// Strategies that are written in Python. The other half is fedbench/hooks.py.
#pragma once

#include <pybind11/pybind11.h>

#include <string>

namespace fedbench::python {

/// Registers a method for as long as it lives. `hooks` is a hooks.Hooks, and must outlive it.
class PythonMethod {
 public:
  PythonMethod(std::string name, pybind11::handle hooks);
  PythonMethod(const PythonMethod&) = delete;
  PythonMethod& operator=(const PythonMethod&) = delete;
  ~PythonMethod();

 private:
  std::string name_;
};

void bind_calls(pybind11::module_& module);

}  // namespace fedbench::python
