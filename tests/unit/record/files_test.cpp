#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "kernels/random.hpp"
#include "record/record.hpp"
#include "record/record_claim.hpp"
#include "record/weight_store.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string bytes_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file).rdbuf();
  return bytes.str();
}

Record sample_record() {
  Record record{.data = "Röntgen", .synthetic = true, .notes = {"one", "", "three"}};
  record.suite = "ensemble";
  record.config = "seed = 1\n";
  record.status = RunStatus::interrupted;
  record.wall_seconds = 1.25;
  for (int row = 0; row < 50; ++row) {
    record.results["rounds"].append(
        {{"round", row}, {"loss", 1.0 / row}, {"method", std::string(row % 5, 'x')}});
  }
  record.results["none"] = record.results["rounds"].where({{"round", -5}});
  record.measurements["timing"].append({{"seconds", 0.5}});
  add_final_model(record, {"vote", {"vgg16", 3, 64, 0.25}, 0.75, "abc"});
  add_final_model(record, {"central", {"resnet50"}, 1, "def"});
  return record;
}

class RecordFiles : public testing::Test {
 protected:
  ScratchFolder scratch;
  fs::path folder = scratch.path();
  fs::path file = folder / "run.h5";
};

TEST_F(RecordFiles, EachSaveOfAChangingTableReadsBackAsItThenWas) {
  Record record = sample_record();
  record.status = RunStatus::running;
  Table& table = record.results["long"];
  std::size_t reused = 0;
  for (std::uint64_t save = 0; save < 12; ++save) {
    const RandomKey key{save};
    if (save % 4 == 2) table.truncate(key.below(table.rows(), 0));
    if (save == 7) table.sort_by("run");
    for (std::uint64_t row = 0; row < 3000; ++row) {
      table.append({{"run", key.below(3, row)},
                    {save < 5 ? "noise" : "later", key.open_uniform(row)},
                    {"text", std::string(key.below(2 + save / 4, row), 'x')}});
    }
    reused += table.stored_chunks("run").chunks.size();
    write_record(record, file);
    EXPECT_EQ(read_record(file).digest(), record.digest()) << save;
  }
  EXPECT_GT(reused, 0);
}

TEST_F(RecordFiles, ReadBackAsWritten) {
  const Record written = sample_record();
  write_record(written, file);
  const Record read = read_record(file);
  EXPECT_EQ(read.digest(), written.digest());
  EXPECT_EQ(read.notes, written.notes);
  EXPECT_EQ(read.data, written.data);
  EXPECT_EQ(read.config, written.config);
  EXPECT_EQ(read.status, RunStatus::interrupted);
  EXPECT_EQ(read.wall_seconds, 1.25);
  EXPECT_TRUE(read.synthetic);
  EXPECT_EQ(read.table("rounds").columns().front().name, "round");
  EXPECT_EQ(read.table("none").columns().size(), 3);
  EXPECT_EQ(read.measurements.at("timing").reals("seconds").at(0), 0.5);
  const std::vector<FinalModel> models = final_models(read);
  ASSERT_EQ(models.size(), 1);
  EXPECT_EQ(models[0].spec, (ModelSpec{"vgg16", 3, 64, 0.25}));
  EXPECT_EQ(models[0].vote, 0.75);
}

TEST_F(RecordFiles, AFailedWriteLeavesTheOldRecordAndNoLitter) {
  write_record(sample_record(), file);
  Record clashing = sample_record();
  clashing.measurements["rounds"] = {};
  EXPECT_THROW(write_record(clashing, file), std::runtime_error);
  fs::create_directory(folder / "taken");
  EXPECT_THROW(write_record(sample_record(), folder / "taken"), std::system_error);
  EXPECT_EQ(read_record(file).digest(), sample_record().digest());
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST_F(RecordFiles, AFlippedBitNeverChangesAResultUnnoticed) {
  const Record written = sample_record();
  write_record(written, file);
  const std::string bytes = bytes_of(file);
  // HDF5 has no checksum on its heap of variable-length text, and may crash on a damaged one.
  constexpr std::size_t kHeapBytes = 4096;
  const std::size_t heap = bytes.find("GCOL");
  const RandomKey key{7};
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = bytes;
    const std::size_t place = key.below(bytes.size() - kHeapBytes, trial);
    char& byte = damaged[place < heap ? place : place + kHeapBytes];
    byte = static_cast<char>(byte ^ (1 << trial % 8));
    std::ofstream(file) << damaged;
    try {
      const Record read = read_record(file);
      EXPECT_EQ(read.digest(), written.digest());
      EXPECT_EQ(read.config, written.config);
      EXPECT_EQ(read.table("timing").reals("seconds"), written.table("timing").reals("seconds"));
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 200);
}

TEST_F(RecordFiles, OneClaimAtATime) {
  const auto claim = [&] { const RecordClaim second(file, true); };
  {
    const RecordClaim first(file, false);
    EXPECT_THAT(claim, ThrowsMessage<InputError>(HasSubstr("another run")));
  }
  EXPECT_NO_THROW(claim());
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(RecordFiles, ReservedNamesDiffer) {
  std::ofstream(file) << "old";
  EXPECT_EQ(reserve_record_name(folder, "run"), folder / "run-2.h5");
  EXPECT_EQ(reserve_record_name(folder, "run"), folder / "run-3.h5");
}

TEST_F(RecordFiles, WeightsAreNamedAndCheckedByHash) {
  const RecordClaim claim(file, false);
  const WeightStore store(file);
  const std::string hash = store.put("abc");
  EXPECT_EQ(hash, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  const fs::path stored = store.checked_file(hash);
  const fs::file_time_type written = fs::last_write_time(stored) - std::chrono::hours(1);
  fs::last_write_time(stored, written);
  EXPECT_EQ(store.put("abc"), hash);
  EXPECT_EQ(fs::last_write_time(stored), written);

  std::ofstream(stored) << "abd";
  EXPECT_THAT([&] { return store.checked_file(hash); },
              ThrowsMessage<InputError>(HasSubstr("damaged")));
  EXPECT_EQ(bytes_of(store.checked_file(store.put("abc"))), "abc");
  EXPECT_THROW((void)store.checked_file("../run"), InputError);
}

TEST_F(RecordFiles, OnlyUnnamedWeightsAreRemoved) {
  const RecordClaim claim(file, false);
  const WeightStore store(file);
  const std::string stale = store.put("stale");
  const std::string kept = store.put("kept");
  std::ofstream(store.folder() / "mine.safetensors") << "a user's";
  Record record;
  add_final_model(record, {.method = "m", .sha256 = kept});
  store.keep_only_named_by(record);
  EXPECT_THROW((void)store.checked_file(stale), InputError);
  EXPECT_EQ(bytes_of(store.checked_file(kept)), "kept");
  EXPECT_TRUE(fs::exists(store.folder() / "mine.safetensors"));
}

}  // namespace
}  // namespace fedbench
