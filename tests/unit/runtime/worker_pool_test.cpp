#include "runtime/worker_pool.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>

#include "core/error.hpp"
#include "kernels/devices/devices.hpp"

namespace fedbench {
namespace {

class WorkerPoolTest : public testing::Test {
 protected:
  std::unique_ptr<Device> device_ = choose_device("cpu").device;
};

TEST_F(WorkerPoolTest, TasksRunSideBySide) {
  std::latch all_started(3);
  std::atomic<int> done = 0;
  const Task task{.run = [&](Worker&) {
    all_started.arrive_and_wait();
    ++done;
  }};
  WorkerPool(*device_, {}, 3).run(std::vector(3, task));
  EXPECT_EQ(done, 3);
}

TEST_F(WorkerPoolTest, AWorkerFinishesOneGraphLongestFirstBeforeTheNext) {
  const std::array<Graph, 2> graphs;
  std::vector<int> order;
  std::vector<Task> tasks;
  for (const int cost : {1, 2, 3, 4, 7}) {
    tasks.push_back(
        {&graphs.at(cost % 2), 1.0 * cost, [&, cost](Worker&) { order.push_back(cost); }});
  }
  WorkerPool(*device_, {}, 1).run(tasks);
  EXPECT_THAT(order, testing::ElementsAre(7, 3, 1, 4, 2));
}

TEST_F(WorkerPoolTest, SharesCoverEveryIndexOnce) {
  WorkerPool pool(*device_, {}, 3);
  for (const std::size_t total : {0, 1, 3, 10}) {
    std::vector<int> visits(total);
    pool.share_out(total, [&](Worker&, std::size_t first, std::size_t count) {
      for (std::size_t i = first; i < first + count; ++i) ++visits.at(i);
    });
    EXPECT_EQ(visits, std::vector(total, 1));
  }
}

TEST_F(WorkerPoolTest, AFailureStopsTheQueueAndReachesTheCaller) {
  int started = 0;
  const Task task{.run = [&](Worker&) {
    ++started;
    throw InputError("damaged");
  }};
  EXPECT_THROW(WorkerPool(*device_, {}, 1).run(std::vector(4, task)), InputError);
  EXPECT_EQ(started, 1);
}

}  // namespace
}  // namespace fedbench
