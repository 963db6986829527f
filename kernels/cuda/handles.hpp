// Ownership of NVIDIA's handles.
#pragma once

#include <memory>
#include <mutex>
#include <type_traits>

namespace fedbench::cuda {

/// Takes the lock that is held during a graph capture, and around whatever would break another
/// thread's capture: a call that may wait for the whole device, such as creating or destroying a
/// library's handle, and the release of memory, which records an event on every stream.
inline std::unique_lock<std::recursive_mutex> exclude_captures() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const {
    const auto lock = exclude_captures();
    static_cast<void>(destroy(handle));  // Nothing can be done about a failure here.
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

}  // namespace fedbench::cuda
