#include "core/sha256.hpp"

#include <gtest/gtest.h>

namespace fedbench {
namespace {

// The digests are those of coreutils' sha256sum.
TEST(Sha256, GivesTheKnownDigests) {
  EXPECT_EQ(Sha256().finish(), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(Sha256().add("abc").finish(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Sha256, TakesItsInputInPieces) {
  Sha256 hash;
  for (int piece = 0; piece < 1000; ++piece) hash.add(std::string(1000, 'a')).add("");
  EXPECT_EQ(hash.finish(), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

}  // namespace
}  // namespace fedbench
