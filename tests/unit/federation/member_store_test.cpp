#include "federation/ensemble/member_store.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

class MemberStoreTest : public testing::Test {
 protected:
  /// The store's file, which has no name but its descriptor's.
  [[nodiscard]] fs::path spill_file() const {
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
      if (fs::equivalent(fs::read_symlink(entry).parent_path(), scratch_, ignored_)) return entry;
    }
    return {};
  }
  static std::vector<float> hundred(float value) { return std::vector(100, value); }

  mutable std::error_code ignored_;
  ScratchFolder folder_;
  fs::path scratch_ = folder_.path();
};

TEST(MemberId, NamesTheArchitectureAndEveryBit) {
  EXPECT_EQ(member_id("vgg16", std::vector{0.0F}), member_id("vgg16", std::vector{0.0F}));
  EXPECT_NE(member_id("vgg16", std::vector{0.0F}), member_id("vgg16", std::vector{-0.0F}));
  EXPECT_NE(member_id("vgg16", std::vector{0.0F}), member_id("xception", std::vector{0.0F}));
}

TEST_F(MemberStoreTest, StoresOnceAndSpillsPastItsBudget) {
  MemberStore store(900, scratch_);
  for (const int i : {0, 0, 1, 2, 3, 3}) store.put(std::to_string(i), hundred(i));
  EXPECT_EQ(store.resident_bytes(), 800);
  EXPECT_EQ(store.spilled_bytes(), 800);
  EXPECT_EQ(fs::file_size(spill_file()), 800);
  for (const int i : {0, 1, 2, 3}) EXPECT_EQ(*store.get(std::to_string(i)), hundred(i));

  store.keep_only({"1", "3"});
  EXPECT_EQ(store.resident_bytes(), 400);
  for (const int i : {4, 5}) store.put(std::to_string(i), hundred(i));
  EXPECT_EQ(fs::file_size(spill_file()), 800) << "the dropped member's room is used again";
  EXPECT_EQ(*store.get("5"), hundred(5));
  EXPECT_EQ(*store.get("3"), hundred(3));
  EXPECT_THROW(std::ignore = store.get("2"), std::out_of_range);
}

TEST_F(MemberStoreTest, HasNothingThatAKillCouldLeaveBehind) {
  MemberStore store(0, scratch_);
  store.put("a", hundred(1));
  EXPECT_TRUE(fs::is_empty(scratch_));
}

TEST_F(MemberStoreTest, NamesAFileThatWasCutShortAndAFolderThatIsGone) {
  MemberStore store(0, scratch_);
  store.put("a", hundred(1));
  fs::resize_file(spill_file(), 399);
  EXPECT_THAT([&] { return store.get("a"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(scratch_)));
  EXPECT_THAT([&] { MemberStore(0, scratch_ / "gone").put("a", hundred(1)); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("--scratch")));
}

}  // namespace
}  // namespace fedbench
