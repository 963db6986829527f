#include "python/array.hpp"

#include <pybind11/stl.h>

#include <array>
#include <optional>

namespace fedbench::python {
namespace {

namespace py = pybind11;

constexpr std::int32_t kDlCpu = 1;
constexpr std::int32_t kDlCuda = 2;
constexpr std::intptr_t kLegacyStream = 1;

/// DLPack's DLManagedTensor, and then what it points to.
struct Exported {
  void* data;
  std::array<std::int32_t, 2> device;
  std::int32_t dimensions;
  std::uint8_t type_code = 2;  // Float.
  std::uint8_t bits = 32;
  std::uint16_t lanes = 1;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset = 0;
  void* context = nullptr;
  void (*deleter)(Exported*) = [](Exported* self) { delete self; };

  std::array<std::int64_t, 4> sizes;
  Buffer owner;
};

std::array<std::int32_t, 2> device_of(const Array& array) {
  return array.gpu < 0 ? std::array{kDlCpu, 0} : std::array{kDlCuda, array.gpu};
}

/// The run's own stream is idle during a hook, so the consumer's need not wait for it.
py::capsule to_dlpack(const Array& array, std::optional<std::intptr_t> stream,
                      const py::kwargs& /*hints*/) {
  if (array.gpu >= 0 && stream != -1) array.streams->insert(stream.value_or(kLegacyStream));
  auto* tensor = new Exported{.data = array.data,
                              .device = device_of(array),
                              .dimensions = array.rows < 0 ? 1 : 2,
                              .sizes = {array.rows, array.count, array.stride, 1},
                              .owner = array.owner};
  tensor->shape = &tensor->sizes.at(2 - tensor->dimensions);
  tensor->strides = &tensor->sizes.at(4 - tensor->dimensions);
  // A consumer renames the capsule, and calls the deleter itself.
  return py::reinterpret_steal<py::capsule>(
      PyCapsule_New(tensor, "dltensor", [](PyObject* capsule) {
        if (PyCapsule_IsValid(capsule, "dltensor") != 0)
          delete static_cast<Exported*>(PyCapsule_GetPointer(capsule, "dltensor"));
      }));
}

py::buffer_info to_buffer(const Array& array) {
  constexpr std::int64_t kFloat = sizeof(float);
  if (array.rows < 0) return {array.data, array.count, array.read_only};
  return {array.data, std::vector{array.rows, array.count},
          std::vector{array.stride * kFloat, kFloat}, array.read_only};
}

}  // namespace

void bind_array(py::module_& module) {
  py::class_<Array>(module, "Array", py::buffer_protocol())
      .def_buffer(to_buffer)
      .def_readonly("gpu", &Array::gpu)
      .def("__dlpack__", to_dlpack, py::arg("stream") = py::none())
      .def("__dlpack_device__",
           [](const Array& array) { return py::tuple(py::cast(device_of(array))); });
}

}  // namespace fedbench::python
