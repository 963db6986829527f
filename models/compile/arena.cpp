#include "models/compile/arena.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "kernels/portable.hpp"

namespace fedbench {

int Arena::create(std::size_t bytes) {
  if (memory_ == nullptr) blocks_.push_back({.bytes = round_up(bytes, std::size_t{256})});
  if (bytes > blocks_.at(created_).bytes) throw std::logic_error("a block outgrew its plan");
  return created_++;
}

std::byte* Arena::touch(int block, std::size_t offset, int first, int last) {
  Block& touched = blocks_.at(block);
  if (memory_ != nullptr) return memory_ + touched.offset + offset;
  touched.first = std::min(touched.first, first);
  touched.last = std::max(touched.last, last);
  return nullptr;
}

std::size_t Arena::plan() {
  std::vector<Block*> largest_first;
  largest_first.reserve(blocks_.size());
  for (Block& block : blocks_) largest_first.push_back(&block);
  std::ranges::stable_sort(largest_first, std::greater<>(), &Block::bytes);

  std::vector<const Block*> placed;  // Sorted by offset.
  std::size_t total = 0;
  for (Block* block : largest_first) {
    for (const Block* other : placed) {
      if (other->last < block->first || block->last < other->first) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &Block::offset), block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

void Arena::rewind(std::byte* memory) {
  memory_ = memory;
  created_ = 0;
}

}  // namespace fedbench
