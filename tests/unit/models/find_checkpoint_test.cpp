#include <gmock/gmock.h>

#include "models/weights.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;

std::optional<std::filesystem::path> find_mobilenet(const std::filesystem::path& folder) {
  return find_checkpoint(folder, find_architecture("mobilenetv2"));
}

TEST(FindCheckpoint, KnowsTheUsualLayouts) {
  for (const char* name :
       {"mobilenetv2.safetensors", "MobileNetV2.SafeTensors", "mobilenetv2_100.safetensors",
        "mobilenetv2_100.ra_in1k.safetensors", "mobilenetv2_100.ra_in1k/model.safetensors",
        "timm/mobilenetv2_100.ra_in1k/model.safetensors",
        "models--timm--mobilenetv2_100.ra_in1k/snapshots/1a/model.safetensors",
        "hub/models--timm--mobilenetv2_100.ra_in1k/snapshots/1a/model.safetensors"}) {
    ScratchFolder folder;
    for (const char* other : {"mobilenetv2_140.ra_in1k.safetensors", "._mobilenetv2.safetensors",
                              "vgg16/model.safetensors", "mobilenetv2.json"}) {
      folder.write(other);
    }
    EXPECT_EQ(find_mobilenet(folder.path()), std::nullopt);
    const auto file = folder.write(name);
    EXPECT_EQ(find_mobilenet(folder.path()), file);
  }
}

TEST(FindCheckpoint, TakesTheHubsCurrentRevision) {
  ScratchFolder folder;
  const std::string model = "models--timm--mobilenetv2_100.ra_in1k/";
  folder.write(model + "snapshots/old/model.safetensors");
  folder.write(model + "snapshots/new/pytorch_model.bin");
  folder.write(model + "refs/main", "new");
  const auto link = folder.path() / model / "snapshots/new/model.safetensors";
  std::filesystem::create_symlink(folder.write(model + "blobs/1a"), link);
  EXPECT_EQ(find_mobilenet(folder.path()), link);
  EXPECT_EQ(find_mobilenet(folder.path() / model), link);
}

TEST(FindCheckpoint, ExplainsWhatItCannotUse) {
  ScratchFolder folder;
  const auto refusal = [&] { return refusal_of([&] { find_mobilenet(folder.path()); }); };
  folder.write("mobilenetv2.pth");
  EXPECT_THAT(refusal(), HasSubstr("mobilenetv2.pth is in PyTorch's own format"));
  const auto file = folder.write("mobilenetv2.safetensors");
  folder.write("mobilenetv2_100.ra_in1k/model.safetensors");
  EXPECT_THAT(refusal(), HasSubstr("several checkpoints for mobilenetv2"));
  EXPECT_THAT(refusal_of([&] { find_mobilenet(file); }), HasSubstr("not a folder"));
}

}  // namespace
}  // namespace fedbench
