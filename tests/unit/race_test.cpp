#include "measure/race.h"

#include <gtest/gtest.h>

#include "core/error.h"
#include "replay.h"

namespace flatout::measure {
namespace {

using records::Verdict;

Block block_at(double call_seconds, double seconds = kBlockSeconds) {
  const double calls = std::ceil(seconds / call_seconds);
  return {.wall_seconds = calls * call_seconds,
          .seconds = calls * call_seconds,
          .calls = calls,
          .items = calls,
          .median_seconds = call_seconds};
}

// `call_seconds` is told the candidate, and the time since the race began.
struct ScriptedRace {
  ScriptedRace(size_t count, double budget_seconds,
               const std::function<double(size_t, double)>& call_seconds)
      : blocks(count) {
    std::vector<Runner> runners;
    runners.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const auto run = [&, i](double seconds) {
        const Block block = block_at(call_seconds(i, clock), seconds);
        clock += block.wall_seconds;
        return block;
      };
      runners.push_back({run, &blocks[i]});
    }
    race(runners, {.budget_seconds = budget_seconds});
    standings = rank(std::vector<Blocks>(blocks.begin(), blocks.end()), Goal::kThroughput);
  }

  double clock = 0;
  std::vector<std::vector<Block>> blocks;
  std::vector<Standing> standings;
};

TEST(Race, StopsEarlyOnASteadyMachine) {
  const ScriptedRace race(2, 60, [](size_t i, double) { return i == 0 ? 0.002 : 0.001; });
  EXPECT_LT(race.clock, 2);
  EXPECT_EQ(race.standings[0].index, 1);
  EXPECT_EQ(race.standings[1].rank, 2);
  EXPECT_NEAR(race.standings[1].cost_over_best.value, 2, 1e-9);
}

TEST(Race, GoesOnUntilATenMillisecondModelHasItsP99) {
  const ScriptedRace race(1, 60, [](size_t, double) { return 0.01; });
  EXPECT_GE(race.clock, 2.99);
  EXPECT_LT(race.clock, 3.2);
}

TEST(Race, CallsADifferenceUnderThreePercentATie) {
  const ScriptedRace race(
      3, 60, [](size_t i, double) { return 0.001 * std::array{1.0, 1.02, 1.05}.at(i); });
  EXPECT_EQ(race.standings[1].verdict, Verdict::kTie);
  EXPECT_EQ(race.standings[1].rank, 1);
  EXPECT_EQ(race.standings[2].rank, 3);
}

TEST(Race, SeesThroughDriftFarLargerThanTheDifference) {
  const ScriptedRace race(2, 10, [](size_t i, double clock) {
    return 0.001 * (i == 0 ? 1.06 : 1) * (1 + 0.3 * std::sin(clock));
  });
  EXPECT_EQ(race.standings[0].index, 1);
  EXPECT_EQ(race.standings[1].rank, 2);
  EXPECT_NEAR(race.standings[1].cost_over_best.value, 1.06, 0.01);
}

TEST(Race, IsUndecidedWhenTheBudgetEndsFirst) {
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp): a seeded test.
  const ScriptedRace race(
      2, 2, [&](size_t, double) { return 0.001 * std::lognormal_distribution(0.0, 0.4)(random); });
  EXPECT_NEAR(race.clock, 2, 0.1);
  EXPECT_EQ(race.standings[1].verdict, Verdict::kUndecided);
  EXPECT_EQ(race.standings[1].rank, 1);
}

TEST(Race, GoesOnWithoutACandidateThatFails) {
  const ScriptedRace race(2, 10, [](size_t i, double clock) {
    if (i == 0 && clock > 0.3) throw Error("crashed");
    return 0.001;
  });
  EXPECT_TRUE(race.blocks[0].empty());
  ASSERT_EQ(race.standings.size(), 1);
  EXPECT_GE(race.blocks[1].size(), 16);
}

TEST(Race, GivesAVerySlowModelTwoCallsAndNoMore) {
  EXPECT_EQ(ScriptedRace(1, 10, [](size_t, double) { return 60.0; }).blocks[0].size(), 2);
}

TEST(WarmUp, LastsWhileCallsGetFaster) {
  double call_seconds = 0.008;
  const auto run = [&](double seconds) {
    return block_at(call_seconds = std::max(0.001, call_seconds * 0.8), seconds);
  };
  EXPECT_EQ(warm_up(run, 10).median_seconds, 0.001);
  call_seconds = 0.008;
  EXPECT_GT(warm_up(run, 0.05).median_seconds, 0.003);
}

TEST(Replay, IdenticalCandidatesRarelyGetAWinnerAndTenPercentIsFound) {
  const std::string recording = FLATOUT_SOURCE "/tests/noise/idle.txt";
  EXPECT_LE(count_wins(recording, 0.01, 1, 100), 5);
  EXPECT_GE(count_wins(recording, 0.01, 1.1, 100), 95);
  EXPECT_LE(count_wins(FLATOUT_SOURCE "/tests/noise/beside_a_compiler.txt", 0.01, 1, 100), 5);
}

TEST(Statistics, GivesOnlyThePercentilesThatTheCallsSupport) {
  for (const int calls : {4, 5, 28, 29, 298, 299}) {
    records::Result result{.blocks = {block_at(1)}};
    for (int i = 1; i <= calls; ++i) result.blocks[0].samples.push_back({0, static_cast<float>(i)});
    summarise(result);
    EXPECT_EQ(result.p50_seconds.has_value(), calls >= 5);
    EXPECT_EQ(result.p90_seconds.has_value(), calls >= 29);
    EXPECT_EQ(result.p99_seconds.value_or(297), 297);
    EXPECT_EQ(result.p99_seconds.has_value(), calls >= 299);
  }
}

TEST(Statistics, AnIntervalHoldsTheTruthNineteenTimesInTwenty) {
  std::mt19937 random(2);  // NOLINT(*-msc51-cpp): a seeded test.
  int held = 0;
  for (int run = 0; run < 1000; ++run) {
    std::vector<double> values(60);
    // Each value keeps half of the one before it.
    double drift = 0;
    for (double& value : values)
      value = 1 + (drift = drift / 2 + std::normal_distribution(0.0, 0.05)(random));
    const Estimate mean = mean_of(values);
    held += mean.low < 1 && 1 < mean.high ? 1 : 0;
  }
  EXPECT_NEAR(held, 940, 30);
}

TEST(Statistics, WrongOutputsNeverRank) {
  records::Results results(3);
  results[0].error = "crashed";
  results[1].blocks = {block_at(0.001)};
  results[1].with_reference = {.error = 0.5, .tolerance = 0.001};
  results[2].blocks = {block_at(0.01)};
  conclude(results, Goal::kThroughput);
  EXPECT_EQ(results[0].rank, 1);
  EXPECT_NEAR(results[0].items_per_second.value, 100, 1e-6);
  EXPECT_FALSE(results[1].rank);
  EXPECT_TRUE(results[1].is_measured());
  EXPECT_EQ(results[2].error, "crashed");
}

}  // namespace
}  // namespace flatout::measure
