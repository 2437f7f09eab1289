#include <gtest/gtest.h>

#include "diagnose/baseline.h"
#include "diagnose/results.h"

namespace flatout::diagnose {
namespace {

records::BenchRecord run_at(double rate, double spread = 0.01, double yardstick = 100) {
  records::BenchRecord record{.conditions = {.yardstick_flops_per_second = {yardstick}}};
  record.results.push_back({.model = "m.onnx",
                            .target = "ort:cpu",
                            .settings = "ort:cpu,threads=2",
                            .items_per_second = {rate, rate * (1 - spread), rate * (1 + spread)},
                            .calls = 100,
                            .rank = 1});
  return record;
}

bool fails(const records::BenchRecord& now, const records::BenchRecord& before = run_at(100)) {
  return !compare_with_baseline(now, before, 0.05).failure.empty();
}

TEST(Baseline, FailsOnlyBeyondTheLimitAndTheNoise) {
  EXPECT_TRUE(fails(run_at(90)));
  EXPECT_FALSE(fails(run_at(96)));
  EXPECT_FALSE(fails(run_at(200)));
  EXPECT_FALSE(fails(run_at(90, 0.08)));
}

TEST(Baseline, AllowsForASlowerMachineAndNeverBlamesAFasterOne) {
  EXPECT_FALSE(fails(run_at(80, 0.01, 80)));
  EXPECT_TRUE(fails(run_at(60, 0.01, 80)));
  EXPECT_FALSE(fails(run_at(100, 0.01, 150)));
}

TEST(Baseline, AllowsForOtherProgramsWork) {
  records::BenchRecord crowded = run_at(35);
  crowded.conditions.cores = 2;
  crowded.conditions.foreign_cores = 1;
  EXPECT_FALSE(fails(crowded));
}

TEST(Baseline, FailsForARowThatBrokeAndWhenNothingCompares) {
  records::BenchRecord broken = run_at(100);
  broken.results[0].rank.reset();
  EXPECT_TRUE(fails(broken));
  records::BenchRecord other = run_at(100);
  other.results[0].batch = 2;
  EXPECT_TRUE(fails(other));
}

TEST(Conditions, WarnOfABusyMachineAndOfAQuota) {
  EXPECT_TRUE(examine({.cores = 2, .seconds = 5, .foreign_cores = 0.05}).empty());
  EXPECT_EQ(examine({.cores = 2, .seconds = 5, .foreign_cores = 0.9}).at(0).id, "busy-machine");
  EXPECT_EQ(
      examine({.cores = 2, .seconds = 5, .quota_cores = 1.5, .throttled_periods = 40}).at(0).id,
      "cpu-throttled");
}

}  // namespace
}  // namespace flatout::diagnose
