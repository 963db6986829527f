// One block of memory for all of a program's temporaries.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace fedbench {

/// A program is lowered twice. The first time, the arena notes which steps touch each block, and
/// its addresses are null. `plan` then lets blocks that are never live together share memory. Each
/// later lowering must create the same blocks in the same order, none of them larger.
class Arena {
 public:
  int create(std::size_t bytes);
  /// The address `offset` bytes into a block, for use from step `first` to step `last`.
  std::byte* touch(int block, std::size_t offset, int first, int last);

  /// Gives each block its offset, and returns the total bytes needed.
  std::size_t plan();
  /// Starts a later lowering, into `memory`.
  void rewind(std::byte* memory);

 private:
  struct Block {
    std::size_t bytes = 0;
    std::size_t offset = 0;
    int first = std::numeric_limits<int>::max();
    int last = -1;
  };

  std::vector<Block> blocks_;
  std::byte* memory_ = nullptr;
  int created_ = 0;
};

}  // namespace fedbench
