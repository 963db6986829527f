// A released checkpoint, restored and saved again before any work, must give the same arrays.
#include <gmock/gmock.h>

#include <fstream>

#include "federation/trainers/local_training.hpp"
#include "models/architectures.hpp"
#include "models/safetensors.hpp"
#include "runtime/paused_job.hpp"
#include "runtime/study.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/test_machine.hpp"
#include "tests/support/test_world.hpp"

namespace fedbench {
namespace {

std::map<std::string, std::vector<std::byte>> arrays_of(const std::filesystem::path& path) {
  SafetensorsFile file(path);
  std::map<std::string, std::vector<std::byte>> arrays;
  for (const auto& [name, entry] : file.entries()) {
    arrays[name].resize(entry.end - entry.begin);
    file.read_bytes(entry, arrays[name]);
  }
  return arrays;
}

/// The ensemble reads a paused job only when it runs, so here it goes through a network alone.
std::string job_saved_again(const WeightStore& store, const std::string& sha256, Device& device) {
  const auto stream = device.open_stream({});
  const Graph graph = build_model({"vgg16", 2, 32, 0.01});
  Network network(*stream, graph, {.batch = 8, .optimiser = OptimiserKind::sgd, .momentum = 0.9F});
  LocalProgress progress;
  std::vector<float> best_predictions;
  const Fields fields = [&](Archive& archive) {
    progress.fields(archive, network);
    archive.array("best/0", best_predictions);
  };
  Snapshot::load(store, sha256).restore(fields);
  return Snapshot::of(fields).store(store);
}

class Released : public testing::TestWithParam<const char*> {};

TEST_P(Released, IsRestoredExactly) {
  if (test_world().size() > 1) GTEST_SKIP() << "its files are those of one rank";
  const std::string file =
      std::string(FEDBENCH_TESTS "/recovery/released/1/") + GetParam() + "-interrupted.h5";
  const Record earlier = read_record(file);
  const ScratchFolder folder;
  const WeightStore store(folder.path() / "run.h5");
  std::filesystem::copy(WeightStore(file).folder(), store.folder());
  std::ofstream(folder.path() / "settings.toml") << earlier.config;
  Settings settings(find_suite(earlier.suite).schema(), true);
  settings.apply_file(folder.path() / "settings.toml");
  CheckpointFiles stored;
  const Table& names = earlier.table("checkpoint");
  for (std::size_t row = 0; row < names.rows(); ++row) {
    stored[names.texts("name")[row]] = names.texts("sha256")[row];
  }

  CheckpointFiles saved;
  Record record{.suite = earlier.suite, .preset = earlier.preset};
  TestMachine test(test_world());
  test.machine.scratch = folder.path();
  test.checkpoints.enable({.store = &store,
                           .resumed = stored,
                           .stop_requested = [] { return true; },
                           .commit = [&](const CheckpointFiles& files, bool) { saved = files; }});
  RunContext context{test.machine, settings, record, store, {}, false};
  const std::unique_ptr<Study> study = find_suite(earlier.suite).make(context);
  study->plan();
  EXPECT_THROW(run_rounds(*study, context, [&] { test.checkpoints.take(); }), Interrupted);
  for (const auto& [name, sha256] : stored) {
    SCOPED_TRACE(name);
    if (name.starts_with("training/")) saved[name] = job_saved_again(store, sha256, *test.device);
    ASSERT_TRUE(saved.contains(name));
    // A later release may add arrays.
    const auto arrays = arrays_of(store.checked_file(saved[name]));
    for (const auto& [array, bytes] : arrays_of(store.checked_file(sha256))) {
      // The counts of a round that has ended are in the record, and no longer read from here.
      if (bytes.empty() || (name == "streaming" && array == "tally")) continue;
      EXPECT_TRUE(arrays.contains(array) && arrays.at(array) == bytes) << array;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Suites, Released,
                         testing::Values("ensemble", "strategies", "surveillance", "symptoms"));

}  // namespace
}  // namespace fedbench
