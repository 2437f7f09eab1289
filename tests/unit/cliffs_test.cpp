#include "diagnose/cliffs.h"

#include <gtest/gtest.h>

#include <random>

#include "findings.h"

namespace flatout::diagnose {
namespace {

using Sizes = std::vector<int64_t>;

// An Intel UHD 630's milliseconds, as its owner measured them.
Sweep measured_sweep() {
  const std::map<int64_t, double> times{
      {8, 0.35},     {16, 0.39},    {32, 0.51},    {64, 0.66},    {128, 0.86},   {256, 1.38},
      {512, 2.57},   {1024, 6.54},  {1200, 5.7},   {1280, 9.94},  {1300, 5.96},  {1500, 6.8},
      {1536, 13.19}, {2000, 9.56},  {2048, 19.19}, {3000, 14.23}, {3500, 17.41}, {3700, 17.76},
      {3850, 18.68}, {3900, 18.61}, {4000, 41.57}, {4096, 42.41}};
  Sweep sweep;
  for (const auto& [batch, ms] : times)
    sweep.push_back({batch, static_cast<double>(batch), ms / 1e3});
  return sweep;
}

TEST(Cliffs, AreTheMultiplesOf32From1024InTheMeasuredSweepUnderNoise) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Sweep sweep = measured_sweep();
    for (SweepPoint& point : sweep)
      point.seconds *= (seed + 1) * std::lognormal_distribution(0.0, 0.02)(random);
    const records::Cliffs cliffs = find_cliffs(sweep);
    EXPECT_EQ(cliffs.sizes, (Sizes{1024, 1280, 1536, 2048, 4000, 4096})) << seed;
    EXPECT_EQ(cliffs.divisor, 32);
  }
  const records::Finding finding =
      describe_cliffs(measured_sweep(), find_cliffs(measured_sweep()), "");
  EXPECT_NEAR(evidence(finding, "fixed_ms"), 0.25, 0.1);
  EXPECT_NEAR(evidence(finding, "item_us"), 4.8, 0.2);
  EXPECT_TRUE(contains(finding.advice, "1280 as 1300"));
}

TEST(Cliffs, AreNotFoundInNoise) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Sweep sweep = measured_sweep();
    for (SweepPoint& point : sweep)
      point.seconds = (0.3 + 0.005 * point.work) * std::lognormal_distribution(0.0, 0.07)(random);
    EXPECT_EQ(find_cliffs(sweep).sizes, Sizes{}) << seed;
  }
}

TEST(Cliffs, MayBeAllThatAreNotMultiples) {
  Sweep sweep;
  for (const int64_t batch : {8, 12, 16, 20, 24, 30, 32, 40, 50, 56}) {
    sweep.push_back({batch, static_cast<double>(batch),
                     static_cast<double>(batch) * (batch % 8 == 0 ? 1 : 1.8)});
  }
  const records::Cliffs cliffs = find_cliffs(sweep);
  EXPECT_TRUE(cliffs.spares_multiples);
  EXPECT_EQ(cliffs.divisor, 8);
  EXPECT_TRUE(cliffs.covers(33));
}

TEST(Cliffs, AreTracedToTheLayerThatChangedItsKernel) {
  const records::Profile usual{{{.name = "a", .kernel = "fast", .seconds = 1},
                                {.name = "b", .kernel = "same", .seconds = 9}}};
  const records::Profile slow{{{.name = "a", .kernel = "plain", .seconds = 6},
                               {.name = "b", .kernel = "same", .seconds = 9}},
                              1,
                              15};
  EXPECT_TRUE(contains(what_changed(slow, usual, 1), "'a' changes its kernel from fast to plain"));
}

TEST(Plan, PadsOrSplitsOnlyWhereThatPays) {
  records::Plan plan{.cliffs = find_cliffs(measured_sweep())};
  for (const SweepPoint& point : measured_sweep()) plan.call_seconds[point.size] = point.seconds;
  EXPECT_EQ(plan.calls_for(1280), Sizes{1300});
  EXPECT_EQ(plan.calls_for(1300), Sizes{1300});
  EXPECT_EQ(plan.calls_for(700), Sizes{700});
  for (const int64_t items : {1056, 4096, 100000}) {
    double seconds = 0;
    int64_t total = 0;
    for (const int64_t call : plan.calls_for(items)) {
      EXPECT_FALSE(plan.cliffs.covers(call));
      seconds += plan.call_seconds.at(call);
      total += call;
    }
    EXPECT_GE(total, items);
    EXPECT_LT(seconds, 5.5e-6 * static_cast<double>(items));
  }
}

}  // namespace
}  // namespace flatout::diagnose
