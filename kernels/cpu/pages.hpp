// Host memory for tensors.
#pragma once

#include <cstddef>
#include <memory>

namespace fedbench::cpu {

/// Uninitialised, on a 256-byte boundary. A large block asks for huge pages: a kernel that walks
/// dozens of rows at once would otherwise miss the TLB on most of them.
std::shared_ptr<void> allocate_pages(std::size_t bytes);

/// The calling thread's workspace, of any content. It only grows, and the next call may move it.
float* thread_scratch(std::size_t floats);

}  // namespace fedbench::cpu
