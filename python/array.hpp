// A run's memory as Python sees it, with no copy: through the buffer protocol, or DLPack.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <set>

#include "kernels/device.hpp"

namespace fedbench::python {

/// The CUDA streams on which another library has said that it will use some arrays.
using ForeignStreams = std::set<std::intptr_t>;

/// Floats [rows, count], or [count] if `rows` is negative.
struct Array {
  Buffer owner;  ///< Python may keep an array after its run.
  float* data;
  std::int64_t rows;
  std::int64_t count;
  std::int64_t stride;
  bool read_only;
  int gpu;  ///< The GPU's number, or -1 for host memory.
  std::shared_ptr<ForeignStreams> streams;
};

void bind_array(pybind11::module_& module);

}  // namespace fedbench::python
