// Each study is run in many short legs, each from the checkpoint of the one before, so that some
// leg begins in every kind of place. It must end as an unbroken run does.
#include <gmock/gmock.h>

#include <atomic>
#include <set>
#include <utility>

#include "runtime/study.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/test_machine.hpp"
#include "tests/support/test_world.hpp"

namespace fedbench {
namespace {

class Relay {
 public:
  Relay(std::string_view suite, std::initializer_list<std::string_view> assignments)
      : suite_(find_suite(suite)),
        settings_(suite_.settings("smoke")),
        store_(test_world().broadcast_text(folder_.path() / "run.h5")) {
    for (const std::string_view assignment : assignments) settings_.apply_assignment(assignment);
    std::filesystem::create_directories(store_.folder());
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  /// Rank 0's folder is every rank's.
  ~Relay() { test_world().barrier(); }

  void set(std::string_view assignment) { settings_.apply_assignment(assignment); }

  /// Takes a checkpoint at every chance, and stops at the last of so many; with 0, takes none.
  /// Returns whether the study came to its end.
  bool run_leg(int checkpoints, int threads) {
    Record record{.suite = std::string(suite_.name), .preset = "smoke"};
    TestMachine test(test_world(), threads);
    test.machine.scratch = folder_.path();
    std::atomic<int> taken = 0;
    test.checkpoints.enable({.store = checkpoints == 0 ? nullptr : &store_,
                             .resumed = files_,
                             .shortest_work = {},
                             .stop_requested = [&] { return taken + 1 == checkpoints; },
                             .commit =
                                 [&](const CheckpointFiles& files, bool) {
                                   saved_ = record;
                                   files_ = files;
                                   ++taken;
                                 }});
    RunContext context{test.machine, settings_, record, store_};
    try {
      const std::unique_ptr<Study> study = suite_.make(context);
      study->plan();
      run_rounds(*study, context, [&] { take_up(record); });
    } catch (const Interrupted&) {
      return false;
    }
    digest_ = test_world().broadcast_text(record.digest());
    files_.clear();
    return true;
  }

  /// `between` is called with the number of each leg before it.
  void expect_unbroken_digest(int longest_leg, const std::function<void(int)>& between = {}) {
    ASSERT_TRUE(run_leg(0, 2));
    const std::string unbroken = std::exchange(digest_, "");
    const RandomKey key{7};
    int leg = 0;
    do {
      ASSERT_LT(++leg, 1000) << "it gets no further";
      if (between) between(leg);
    } while (!run_leg(1 + key.below(longest_leg, leg), 1 + leg % 3));
    EXPECT_GT(leg, 3);
    EXPECT_EQ(digest_, unbroken);
  }

  /// The words between the slashes of every name that a leg began from.
  std::set<std::string> kinds_resumed;

 private:
  void take_up(Record& record) {
    if (files_.empty()) return;
    record.results = saved_.results;
    record.measurements = saved_.measurements;
    for (const auto& [name, file] : files_) {
      for (const std::filesystem::path& part : std::filesystem::path(name))
        kinds_resumed.insert(part);
    }
  }

  const Suite& suite_;
  Settings settings_;
  ScratchFolder folder_;
  WeightStore store_;
  Record saved_;
  CheckpointFiles files_;
  std::string digest_;
};

using testing::IsSupersetOf;

TEST(Relay, Ensemble) {
  for (const char* merge : {"merge=vote", "merge=average"}) {
    Relay relay("ensemble", {merge, "models=vgg16,mobilenetv2", "clients=2", "max_members=4",
                             "model.width=0.02", "data.synthetic_train=32", "train.batch=5",
                             "data.synthetic_test=14", "train.epochs=3", "train.patience=1",
                             "train.learning_rate=0.02", "run.member_memory_mib=0"});
    relay.expect_unbroken_digest(7);
    EXPECT_THAT(relay.kinds_resumed, IsSupersetOf({"job", "member"}));
  }
}

constexpr std::array kSmallStrategies{"filters=none",         "model.name=mobilenetv2",
                                      "model.width=0.02",     "train.batch=4",
                                      "train.epochs=1",       "data.max_outsiders=9",
                                      "distributor.size=12",  "data.synthetic_images=120",
                                      "validation_fraction=0"};

TEST(Relay, StrategiesWithEveryKindOfStateAsTheMemoryChanges) {
  Relay relay("strategies",
              {"methods=initial,local,central,fedsgd,fedbn,fedprox,fedyogi,scaffold,krum"});
  for (const char* assignment : kSmallStrategies) relay.set(assignment);
  relay.expect_unbroken_digest(12, [&](int leg) {
    relay.set(leg % 4 == 2 ? "run.state_memory_mib=0" : "run.state_memory_mib=4096");
  });
  EXPECT_THAT(relay.kinds_resumed, IsSupersetOf({"job", "server", "site", "sums", "model"}));
}

/// Under train.steps, some of a cohort's clients have ended when the others pause.
TEST(Relay, StrategiesInCohortsWhoseWidthChanges) {
  Relay relay("strategies", {"methods=local,fedprox,scaffold,krum"});
  for (const char* assignment : kSmallStrategies) relay.set(assignment);
  for (const char* assignment : {"distributor.size=[14, 3, 9]", "train.steps=4"})
    relay.set(assignment);
  relay.expect_unbroken_digest(
      5, [&](int leg) { relay.set("train.cohort=" + std::to_string(3 - leg % 3)); });
  EXPECT_THAT(relay.kinds_resumed, IsSupersetOf({"job", "sums"}));
}

TEST(Relay, StrategiesWithSamplingFaultsAndPrivacy) {
  Relay sampled("strategies", {"methods=scaffold,fedbn,median", "sampling=0.7", "dropout=0.2",
                               "rounds=4", "faults.flip=[1]", "score_every=0"});
  Relay noisy("strategies", {"methods=fedavg,fedadam", "privacy.clip=0.1",
                             "privacy.noise_multiplier=0.01", "privacy.sampling_rate=0.8"});
  Relay diverging("strategies", {"methods=fedavg,local,median", "train.optimiser=sgd",
                                 "faults.scaled=[1]", "faults.scale=1e30"});
  for (Relay* relay : {&sampled, &noisy, &diverging}) {
    for (const char* assignment : kSmallStrategies) relay->set(assignment);
    relay->expect_unbroken_digest(5);
  }
}

TEST(Relay, Surveillance) {
  for (const char* variant : {"privacy.clip=0", "privacy.clip=0.1", "fedadam.eta=1e30",
                              "methods=local,central,fedprox,scaffold,median"}) {
    Relay relay("surveillance",
                {variant, "clients=2", "partitions=iid", "rounds=16", "data.synthetic_patients=400",
                 "step_patients=50", "run.steps_between_saves=1000"});
    relay.expect_unbroken_digest(2);
    EXPECT_THAT(relay.kinds_resumed, IsSupersetOf({"finished", "paused"}));
  }
}

TEST(Relay, Symptoms) {
  for (const char* variant :
       {"privacy.clip=0", "privacy.clip=0.1", "methods=fedprox,scaffold,median"}) {
    Relay relay("symptoms", {variant, "simulations=IV", "epsilons=[]", "rounds=2", "train.epochs=1",
                             "simulation.IV.clients=400"});
    relay.expect_unbroken_digest(2);
  }
}

}  // namespace
}  // namespace fedbench
