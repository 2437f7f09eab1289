#include "core/team.h"

#include <gtest/gtest.h>

#include <cfloat>

namespace flatout {
namespace {

TEST(Team, RunsEveryTaskOnceAndNoWorkerTwiceAtATime) {
  for (const int threads : {1, 2, 9}) {
    Team team(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 37);
      team.for_each(std::ssize(runs), [&](int64_t index, int worker) {
        EXPECT_FALSE(busy[worker].exchange(true));
        ++runs[index];
        busy[worker] = false;
      });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  }
}

TEST(Team, OthersTakeOverFromAWorkerThatIsHeldUp) {
  Team team(2);
  std::atomic<int> others_done{0};
  team.for_each(100, [&](int64_t index, int) {
    if (index != 0) ++others_done;
    while (index == 0 && others_done < 99) std::this_thread::yield();
  });
  EXPECT_EQ(others_done, 99);
}

TEST(Team, FlushesDenormalsInItsTasksOnly) {
  const auto below_normal = [] {
    const volatile float least = FLT_MIN;
    const volatile float half = least / 2;
    return half > 0;
  };
  Team(3).for_each(30, [&](int64_t, int) { EXPECT_FALSE(below_normal()); });
  EXPECT_TRUE(below_normal());
}

}  // namespace
}  // namespace flatout
