#include "models/safetensors.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "kernels/random.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string framed(const std::string& header, const std::string& data) {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape +
         R"(],"data_offsets":[)" + offsets + "]}";
}

template <class T>
std::vector<float> read_as(const std::string& type, const std::vector<T>& stored) {
  const std::string data = bytes_of(stored);
  const std::string fields =
      entry("x", type, std::to_string(stored.size()), "0," + std::to_string(data.size()));
  return SafetensorsFile(ScratchFolder().write("x", framed("{" + fields + "}", data))).read("x");
}

std::string sample_file() {
  const std::vector<float> values{1, 2, 3, 4, 5, 6, 7};
  const std::span<const float> all(values);
  const std::vector<NamedTensor> tensors{
      {"z", {2, 3}, all.first(6)}, {"empty", {0, 4}, all.first(0)}, {"a\"b", {}, all.last(1)}};
  return write_safetensors(tensors, {{"note", "two\nlines"}});
}

TEST(Safetensors, ReadsWhatItWrote) {
  ScratchFolder folder;
  SafetensorsFile file(folder.write("x", sample_file()));
  EXPECT_THAT(file.entries().at("z").shape, ElementsAre(2, 3));
  EXPECT_THAT(file.read("a\"b"), ElementsAre(7));
  EXPECT_THAT(file.read("empty"), ElementsAre());
  EXPECT_THAT(file.read("z"), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(file.metadata().at("note"), "two\nlines");
}

TEST(Safetensors, ConvertsEveryFloatType) {
  EXPECT_THAT(read_as<std::uint16_t>("F16", {0x3C00, 0xC100, 0x7BFF, 0x0001, 0, 0xFC00, 0x7E00}),
              ElementsAre(1, -2.5, 65504, 0x1p-24, 0, -INFINITY, testing::IsNan()));
  EXPECT_THAT(read_as<std::uint16_t>("BF16", {0x3F80, 0xC020}), ElementsAre(1, -2.5));
  EXPECT_THAT(read_as<double>("F64", {0.1, -3}), ElementsAre(0.1F, -3));
  EXPECT_THAT(refusal_of([] { read_as<std::int64_t>("I64", {1}); }), HasSubstr("x is I64"));
}

TEST(Safetensors, NamesTheFileAndItsFault) {
  const auto file_of = [](const std::string& entries) {
    return framed("{" + entries + "}", "12345678");
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "not a safetensors file"},
      {"version https://git-lfs", "not a safetensors file"},
      {bytes_of<std::uint64_t>({~0ULL}) + "{}", "the limit is"},
      {bytes_of<std::uint64_t>({100}) + "{}", "cut short"},
      {file_of("\"x\":" + std::string(100'000, '[') + std::string(100'000, ']')), "damaged"},
      {file_of(R"("__metadata__":{"a":1})"), "damaged"},
      {file_of(entry("x", "F32", "-2", "0,8")), "damaged"},
      {file_of(entry("x", "F32", "2.0", "0,8")), "damaged"},
      {file_of(entry("x", "F32", "2", "8,0")), "damaged"},
      {file_of(entry("x", "F32", "2", "8")), "damaged"},
      {file_of(entry("x", "F32", "1000000000000", "0,4000000000000")), "cut short"},
      {file_of(entry("x", "F32", "4611686018427387906", "0,8")), "has 8 bytes"},
      {file_of(entry("x", "I64", "2000000000", "0,8")), "has 8 bytes"},
      {file_of(entry("x", "F32", "4294967296,4294967296,0", "0,0")), "has 0 bytes"},
      {file_of(entry("x", "F32", "1", "0,4")), "gap"},
      {file_of(entry("x", "F32", "2", "0,8") + "," + entry("y", "F32", "2", "0,8")), "overlap"}};
  ScratchFolder folder;
  for (const auto& each : cases) {
    EXPECT_THAT(refusal_of([&] { SafetensorsFile{folder.write("bad.st", each.first)}; }),
                testing::AllOf(HasSubstr("bad.st: "), HasSubstr(each.second)));
  }
  EXPECT_THAT(refusal_of([&] { SafetensorsFile{folder.path() / "none"}; }), HasSubstr("No such"));
  EXPECT_THAT(refusal_of([&] { SafetensorsFile{folder.path()}; }), HasSubstr("directory"));
}

TEST(Safetensors, ADamagedFileIsRefusedOrReadWithinItsBytes) {
  ScratchFolder folder;
  const RandomKey key{5};
  for (std::uint64_t trial = 0; trial < 500; ++trial) {
    std::string bytes = sample_file();
    const std::string_view alphabet = "0123456789-,[]{}\"e \xFF";
    bytes[key.below(bytes.size(), 2 * trial)] = alphabet[key.below(alphabet.size(), 2 * trial + 1)];
    std::size_t values = 0;
    const std::string outcome = refusal_of([&] {
      SafetensorsFile file(folder.write("x", bytes));
      for (const auto& each : file.entries()) values += file.read(each.first).size();
    });
    EXPECT_TRUE(values == 7 || outcome.starts_with(folder.path().string())) << outcome;
  }
}

}  // namespace
}  // namespace fedbench
