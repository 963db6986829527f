// Host memory for tensors.
#pragma once

#include <cstddef>
#include <memory>

namespace fedbench::cpu {

/// Allocates uninitialised memory on a 256-byte boundary. A large block asks for huge pages: a
/// kernel that walks dozens of rows at once would otherwise miss the TLB on most of them.
std::shared_ptr<void> allocate_pages(std::size_t bytes);

/// The calling thread's workspace, with arbitrary contents. The next call may invalidate it.
float* thread_scratch(std::size_t floats);

}  // namespace fedbench::cpu
