#include "models/compile/arena.hpp"

#include <gtest/gtest.h>

#include "kernels/random.hpp"

namespace fedbench::fixtures {

TEST(Arena, BlocksThatAreLiveTogetherNeverShareAByte) {
  struct Use {
    std::size_t bytes;
    int first;
    int last;
    std::byte* address;
  };
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const RandomKey key{seed};
    Arena arena;
    std::vector<Use> uses;
    std::size_t unshared = 0;
    for (int i = 0; i < 60; ++i) {
      const auto first = static_cast<int>(key.with(i).below(100, 0));
      const Use use{1 + key.with(i).below(5000, 1), first,
                    first + static_cast<int>(key.with(i).below(12, 2))};
      arena.touch(arena.create(use.bytes), 0, use.first, use.last);
      unshared += use.bytes;
      uses.push_back(use);
    }
    std::vector<std::byte> memory(arena.plan());
    EXPECT_LT(memory.size(), unshared / 2);
    arena.rewind(memory.data());
    for (Use& use : uses) use.address = arena.touch(arena.create(use.bytes), 0, 0, 0);
    for (const Use& a : uses) {
      EXPECT_LE(a.address + a.bytes, memory.data() + memory.size());
      for (const Use& b : uses) {
        if (&a == &b || a.last < b.first || b.last < a.first) continue;
        EXPECT_TRUE(a.address + a.bytes <= b.address || b.address + b.bytes <= a.address);
      }
    }
  }
}

}  // namespace fedbench::fixtures
