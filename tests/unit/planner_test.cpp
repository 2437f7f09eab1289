#include "stream/planner.h"

#include <gtest/gtest.h>

#include <ranges>

#include "graph_builder.h"
#include "stream/cpu/executor.h"

namespace flatout::stream {
namespace {

class Unet {
 public:
  explicit Unet(Size size, bool sets_pace = false)
      : all_{Range{0, size[kY]}, Range{0, size[kX]}},
        executor_(frame(size), cpu::available_kernels().front(),
                  std::make_shared<cpu::Workspace>(1)),
        traits_(std::from_range, executor_.traits()) {
    if (!sets_pace) return;
    // As a GPU has them.
    for (Traits& traits : traits_) traits = {{1, 1}, 1, traits.bytes_per_pixel, 1, 30000};
    traits_.back().sets_pace = true;
  }

  const Stages& stages() const { return executor_.stages(); }
  bool has_window(int stage) const { return traits_[stage].window_rows > 0; }
  Schedule schedule(Rect area, double step_bytes) const {
    return {
        stages(), traits_, area, {step_bytes, pace_for(stages(), traits_, area[kX], step_bytes)}};
  }
  Plan plan(int64_t megabytes) const {
    const auto bytes = static_cast<double>(megabytes * kMegabyte);
    const auto row_bytes = static_cast<double>(3 * all_[kX].size());
    return make_plan(
        stages(), traits_, all_,
        traits_.back().sets_pace ? std::vector{2e8, 2e7, 2e6, 0.0} : executor_.step_sizes(),
        {"", bytes, bytes, row_bytes, row_bytes}, {});
  }

  double most_ring_bytes(const Plan& plan) const {
    double most = 0;
    for_each_rectangle(all_, plan.rectangle, [&](Rect area) {
      const Schedule schedule(stages(), traits_, area, plan.step);
      double bytes = 0;
      for (const auto [i, rows] : std::views::enumerate(schedule.rows_held()))
        bytes +=
            traits_[i].bytes_per_pixel * static_cast<double>(rows * schedule.area(i)[kX].size());
      most = std::max(most, bytes);
    });
    return most;
  }
  double work(Size rectangle) const { return work_factor(stages(), traits_, all_, rectangle); }

 private:
  static graph::Frame frame(Size size) {
    graph::GraphBuilder builder({3, size});
    builder.unet(0, 32, 4);
    return {builder.graph(), {}, {}};
  }

  Rect all_;
  cpu::Executor executor_;
  std::vector<Traits> traits_;
};

TEST(Fusion, LeavesAUnetNothingButItsConvolutions) {
  const Unet unet({64, 64});
  ASSERT_EQ(unet.stages().size(), 11U);
  for (const Stage& stage : std::span(unet.stages()).subspan(1)) {
    EXPECT_TRUE(std::holds_alternative<graph::Conv>(stage.op));
    EXPECT_TRUE(stage.finishes.empty());
  }
}

class AnySchedule : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutPace, AnySchedule, testing::Bool());

TEST_P(AnySchedule, MakesEachRowOnceAndStillHoldsItWhenItIsRead) {
  const Unet unet({2400, 160}, GetParam());
  for (const Range rows : {Range{0, 2400}, Range{0, 1}, Range{333, 2100}, Range{2391, 2400}}) {
    for (const double step_bytes : {0.0, 2e5}) {
      const Schedule schedule = unet.schedule({rows, Range{20, 90}}, step_bytes);
      const std::vector<int64_t> held = schedule.rows_held();
      std::vector<Range> made(held.size());
      schedule.play([&](int index, Range step) {
        const Stage& stage = unet.stages()[index];
        for (size_t k = 0; k < stage.read_count(); ++k) {
          const Read read = stage.read(k, kY, step);
          EXPECT_TRUE(made[read.stage].contains(read.range));
          // A window is filled anew for each of the reader's rows.
          const Range at_once = unet.has_window(read.stage)
                                    ? stage.read(k, kY, {step.begin, step.begin + 1}).range
                                    : Range{read.range.begin, made[read.stage].end};
          EXPECT_LE(at_once.size(), held[read.stage]);
        }
        EXPECT_TRUE(made[index].empty() || made[index].end == step.begin);
        made[index] = hull(made[index], step);
      });
      EXPECT_TRUE(made.back().contains(rows));
    }
  }
}

TEST(Schedule, AtAPaceGivesEachStageOneRoundStepAtATime) {
  const Unet unet({2400, 160}, true);
  std::vector<std::vector<int64_t>> steps(unet.stages().size());
  unet.schedule({Range{0, 2400}, Range{0, 160}}, 2e6).play([&](int stage, Range rows) {
    steps[stage].push_back(rows.size());
  });
  const int64_t pace = steps.back().front();
  ASSERT_GT(steps.back().size(), 4U);
  for (size_t i = 0; i < steps.size(); ++i) {
    EXPECT_LE(steps[i].size(), steps.back().size());
    EXPECT_EQ(steps[i][1] * 2400, pace * unet.stages()[i].shape.size[kY]);
  }
}

TEST(Planner, TakesNoMoreMemoryForTenTimesTheHeight) {
  for (const int64_t width : {4000, 40000}) {
    EXPECT_LE(Unet({40000, width}).plan(8000).memory_bytes,
              1.01 * Unet({4000, width}).plan(8000).memory_bytes);
  }
}

TEST(Planner, CountsTheRingsOfEveryRectangleAtAPace) {
  for (const Size size : {Size{40000, 96}, Size{3008, 7008}}) {
    const Unet unet(size, true);
    for (const int64_t megabytes : {4000, 700, 310, 130, 55}) {
      const Plan plan = unet.plan(megabytes);
      EXPECT_LE(unet.most_ring_bytes(plan), plan.memory_bytes);
    }
  }
}

TEST(Planner, PaysForATighterBudgetWithMoreWork) {
  const Unet unet({4000, 6000});
  double work = 1;
  for (const int64_t megabytes : {4000, 60, 20, 8}) {
    const Plan plan = unet.plan(megabytes);
    EXPECT_LE(plan.memory_bytes, megabytes * kMegabyte);
    EXPECT_GE(unet.work(plan.rectangle), work);
    work = unet.work(plan.rectangle);
  }
  EXPECT_GT(work, 1.1);
  EXPECT_EQ(unet.work({4000, 6000}), 1);
}

}  // namespace
}  // namespace flatout::stream
