#include "diagnose/accelerators.h"

#include <gtest/gtest.h>

#include "diagnose/threads.h"
#include "findings.h"

namespace flatout::diagnose {
namespace {

records::Result timed(const char* target, int threads, double ms, int64_t batch = 1) {
  return {.target = target,
          .batch = batch,
          .placement = {.threads = threads},
          .p50_seconds = ms / 1e3,
          .calls = 9};
}

TEST(Accelerator, BeatsOneThreadOfABoardWhoseCpuScalesAlmostPerfectly) {
  const records::Results cpu{timed("cpu", 1, 179.7), timed("cpu", 2, 92.6), timed("cpu", 3, 64.8),
                             timed("cpu", 4, 49.0)};
  const Scaling scaling = thread_scaling(cpu).value();
  EXPECT_FALSE(scaling.is_poor);
  EXPECT_NEAR(evidence(scaling.finding, "speedup"), 3.67, 0.01);
  EXPECT_NEAR(evidence(scaling.finding, "serial_share"), 0.03, 0.01);
  const records::Finding slower = slower_than_cpu({timed("gpu", 0, 103.2)}, cpu).value();
  EXPECT_EQ(evidence(slower, "beats_threads"), 1);
  EXPECT_NEAR(evidence(slower, "both_ceiling_per_second"), 30, 0.2);
  EXPECT_NEAR(evidence(slower, "both_less_a_core_per_second"), 25, 0.2);
}

TEST(Accelerator, BreaksEvenWhereItsFixedCostIsPaidOff) {
  const records::Results gpu{timed("gpu", 0, 10.1), timed("gpu", 0, 15, 50)};
  const records::Results cpu{timed("cpu", 4, 1), timed("cpu", 4, 50, 50)};
  EXPECT_EQ(evidence(slower_than_cpu(gpu, cpu).value(), "break_even_batch"), 12);
}

}  // namespace
}  // namespace flatout::diagnose
