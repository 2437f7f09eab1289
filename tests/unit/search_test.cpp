#include "tune/search.h"

#include <gtest/gtest.h>

#include "scripted_laboratory.h"
#include "tune/experiments.h"
#include "tune/size_sweep.h"
#include "tune/summary.h"
#include "tune/tile_search.h"

namespace flatout::tune {
namespace {

using Surface = ScriptedLaboratory::Surface;
using Sizes = std::vector<int64_t>;

Point on(const char* target) { return {.target = engines::parse_target(target)}; }

// An engine on 16 cores, with overhead, a serial share, a price for each thread, and a cache.
struct Costs {
  double fixed = 50e-6;
  double item = 2e-3;
  double serial = 0.05;
  double thread = 5e-6;
  double cache_items = 32;

  double operator()(const Point& point) const {
    const double threads = point.target.threads_a_stream().value_or(16 / point.target.streams());
    const auto items = static_cast<double>(point.batch);
    const double spill =
        1 + 0.1 * std::log2(std::max(1.0, items * point.target.streams() / cache_items));
    return fixed + thread * (threads - 1) +
           item * items * spill * (serial + (1 - serial) / threads);
  }
};

Costs random_costs(std::mt19937& random) {
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, std::uniform_real_distribution()(random));
  };
  return {between(5e-6, 300e-6), between(2e-6, 10e-3), between(0.01, 0.5), between(1e-6, 30e-6),
          between(16, 2000)};
}

Space sixteen_cores(Points families, Goal goal) {
  return {std::move(families),
          16,
          parse_counts("1..16", 16),
          {},
          goal == Goal::kThroughput ? parse_counts("1,2,4..4096", 4096) : Sizes{}};
}

struct Tuned {
  Tuned(const Surface& surface, const Space& space, const Demands& demands, unsigned seed = 0,
        double budget = 60)
      : laboratory(surface, seed, 0.015, budget), search(trials, space, demands) {
    trials.keep_back(0.2 * budget);
    search.survey();
    search.climb();
    trials.keep_back(0);
    search.confirm(0.1 * budget);
    summarise(search, trials, demands, record);
  }

  ScriptedLaboratory laboratory;
  Trials trials{laboratory};
  Search search;
  records::TuneRecord record;
};

double true_cost(const Surface& surface, const Point& point, Goal goal) {
  return surface(point) /
         (goal == Goal::kLatency ? 1 : static_cast<double>(point.batch * point.target.streams()));
}

double least_cost(const Surface& surface, const Space& space, Goal goal) {
  double least = INFINITY;
  for (const Point& family : space.families) {
    for (const int64_t threads : space.threads) {
      for (int64_t streams = 1; streams <= (goal == Goal::kLatency ? 1 : threads); ++streams) {
        for (const int64_t batch : space.batches.empty() ? Sizes{1} : space.batches) {
          least = std::min(
              least,
              true_cost(surface, family.with("threads", threads).with("streams", streams).at(batch),
                        goal));
        }
      }
    }
  }
  return least;
}

TEST(Search, ComesWithinThreePercentOfTheBestOnSeededSurfaces) {
  for (const Goal goal : {Goal::kLatency, Goal::kThroughput}) {
    int close = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
      std::mt19937 random(seed);
      const Costs first = random_costs(random);
      Costs second = random_costs(random);
      second.item = first.item * std::uniform_real_distribution(0.6, 1.6)(random);
      const Surface surface = [&](const Point& point) {
        return point.target.engine == "ort" ? first(point) : second(point);
      };
      const Space space = sixteen_cores({on("ort:cpu"), on("litert:cpu")}, goal);
      const Tuned tuned(surface, space, {goal}, seed);
      const double regret =
          true_cost(surface, tuned.search.best().value(), goal) / least_cost(surface, space, goal);
      EXPECT_LT(regret, 1.1) << seed << ": " << tuned.search.best().value().target.text();
      EXPECT_GT(tuned.laboratory.seconds_left(), 0);
      close += regret < 1.03 ? 1 : 0;
    }
    EXPECT_GE(close, 38);
  }
}

TEST(Search, FindsTheBatchAtWhichASlowStartingAcceleratorWins) {
  const Surface surface = [](const Point& point) {
    return point.target.device == "cpu"
               ? Costs{}(point)
               : point.target.streams() * (3e-3 + 20e-6 * static_cast<double>(point.batch));
  };
  const Tuned tuned(surface, sixteen_cores({on("ort:cpu"), on("ort:cuda")}, Goal::kThroughput),
                    {Goal::kThroughput});
  EXPECT_EQ(tuned.search.best().value().target.device, "cuda");
  EXPECT_GT(tuned.record.results[0].items_per_second.value, 40000);
  EXPECT_EQ(tuned.record.gains.size(), 2);
  EXPECT_GT(tuned.record.frontier.size(), 2);
}

TEST(Search, KeepsASwitchOnlyIfItHelps) {
  const Surface surface = [](const Point& point) {
    return Costs{}(point) * (point.target.option("denormals") ? 1 : 3);
  };
  const Tuned tuned(surface, sixteen_cores({on("ort:cpu")}, Goal::kLatency), {Goal::kLatency});
  EXPECT_EQ(tuned.search.best().value().target.others({}),
            (engines::Options{{"denormals", "flush"}}));
}

TEST(Search, StaysWithinItsLimits) {
  const Costs costs{.fixed = 2e-3, .item = 1e-3, .cache_items = 1e6};
  const Space space = sixteen_cores({on("ort:cpu")}, Goal::kThroughput);
  const Tuned by_tail(costs, space, {.goal = Goal::kThroughput, .p99_seconds = 0.012});
  EXPECT_LT(costs(by_tail.search.best().value()), 0.012);
  EXPECT_GE(by_tail.search.best().value().batch, 6);
  const Tuned by_memory(costs, space, {.goal = Goal::kThroughput, .memory_bytes = 70 << 20});
  EXPECT_EQ(by_memory.search.best().value().batch, 16);
}

TEST(Search, ShowsTheNearestWhenNothingMeetsTheLimits) {
  const Tuned tuned(Costs{}, sixteen_cores({on("ort:cpu")}, Goal::kThroughput),
                    {.goal = Goal::kThroughput, .p99_seconds = 1e-6});
  EXPECT_TRUE(contains(tuned.record.unmet_limits, "over"));
  EXPECT_EQ(tuned.record.results[0].batch, 1);
  EXPECT_EQ(tuned.record.results[0].streams, 1);
  EXPECT_FALSE(tuned.record.results[0].rank);
}

TEST(Search, GoesRoundFailuresAndKeepsAShortBudget) {
  const Surface surface = [](const Point& point) {
    if (point.target.engine == "litert" || point.batch > 4) throw Error("crashed");
    return Costs{.fixed = 5e-3}(point);
  };
  const Space space = sixteen_cores({on("litert:cpu"), on("ort:cpu")}, Goal::kThroughput);
  EXPECT_EQ(Tuned(surface, space, {Goal::kThroughput}).search.best().value().batch, 4);
  const Tuned hurried(surface, space, {Goal::kThroughput}, 0, 2);
  EXPECT_TRUE(hurried.search.best());
  EXPECT_GT(hurried.laboratory.seconds_left(), -0.2);
}

TEST(Search, HasNoBestIfItsOnlyDeviceIsLostOnTheWay) {
  bool is_lost = false;
  ScriptedLaboratory laboratory(
      [&](const Point& /*point*/) {
        if (is_lost) throw Error("the device is lost");
        return 1e-3;
      },
      0, 0.01);
  Trials trials(laboratory);
  Search search(trials, sixteen_cores({on("ort:cuda")}, Goal::kLatency), {});
  search.survey();
  is_lost = true;
  trials.compare({search.best().value()}, {.manner = Trials::Manner::kConfirm, .seconds = 1});
  search.confirm(1);
  EXPECT_FALSE(search.best().has_value());
}

std::vector<std::string> causes(const Surface& surface, const Points& families) {
  Tuned tuned(surface, sixteen_cores(families, Goal::kLatency), {Goal::kLatency});
  records::Findings findings;
  find_causes(tuned.trials, tuned.search, {{"fp32"}, 16, 16}, findings);
  std::vector<std::string> ids;
  for (const records::Finding& finding : findings) ids.push_back(finding.id);
  return ids;
}

TEST(Causes, AreNoneForAHealthyModelAndNamedForOthers) {
  using Ids = std::vector<std::string>;
  EXPECT_EQ(causes(Costs{.item = 0.05, .serial = 0.02}, {on("ort:cpu")}), Ids{});
  EXPECT_EQ(causes(Costs{.item = 0.05, .serial = 0.6}, {on("ort:cpu")}), Ids{"thread-scaling"});
  const Surface with_gpu = [](const Point& point) {
    return point.target.device == "cpu" ? Costs{.item = 0.02, .serial = 0.02}(point)
                                        : 0.01 + 1e-4 * static_cast<double>(point.batch);
  };
  EXPECT_EQ(causes(with_gpu, {on("ort:cpu"), on("ort:cuda")}),
            (Ids{"fixed-cost", "accelerator-slower-than-cpu", "thread-scaling"}));
}

records::Cliffs swept(const Surface& surface, unsigned seed, double noise) {
  ScriptedLaboratory laboratory(surface, seed, noise);
  Trials trials(laboratory);
  SizeSweep sweep(trials, on("openvino:gpu"), 1);
  sweep.run(parse_counts("1..4096", 4096), true);
  return sweep.cliffs();
}

double usual_seconds(const Point& point) {
  return 200e-6 + 4.8e-6 * static_cast<double>(point.batch);
}

TEST(SizeSweep, NarrowsACliffDownToItsTrueDivisor) {
  const Surface surface = [](const Point& point) {
    return usual_seconds(point) * (point.batch >= 1024 && point.batch % 32 == 0 ? 1.6 : 1);
  };
  for (unsigned seed = 0; seed < 10; ++seed) {
    const records::Cliffs cliffs = swept(surface, seed, 0.03);
    EXPECT_EQ(cliffs.divisor, 32) << seed;
    ASSERT_FALSE(cliffs.sizes.empty());
    EXPECT_EQ(cliffs.sizes.front(), 1024);
  }
}

TEST(SizeSweep, NeverCallsNoiseOrACacheACliff) {
  const Surface gradual = [](const Point& point) {
    return usual_seconds(point) * (1 + 0.08 * std::log2(static_cast<double>(point.batch)));
  };
  for (unsigned seed = 0; seed < 30; ++seed) {
    EXPECT_EQ(swept(usual_seconds, seed, 0.2).sizes, Sizes{}) << seed;
    EXPECT_EQ(swept(gradual, seed, 0.03).sizes, Sizes{}) << seed;
  }
}

TEST(TileSearch, AnEstimateWinsOnlyWhileNothingIsMeasured) {
  constexpr Size kImage{1500, 2000};
  constexpr Size kProbe{384, 384};
  const graph::Tiling tiling(
      graph::Network(graph::read_onnx(FLATOUT_SOURCE "/examples/denoise.onnx")), kImage);
  records::TileTable table = tile_table(tiling, kImage, {8e9});
  ScriptedLaboratory laboratory(
      [&](const Point& point) { return 1e-6 * Shape{1, point.tile.value_or(kProbe)}.pixels(); }, 0,
      0.01);
  Trials trials(laboratory);
  const TileSearch search(trials, tiling, table, kProbe);
  Point point = on("ort:cpu");
  trials.compare({point}, {.seconds = 1});
  ASSERT_EQ(search.results().size(), 1U);
  EXPECT_EQ(search.results().front().rank, 1);

  point.tile = Size{128, 128};
  trials.compare({point}, {.seconds = 1});
  const Results results = search.results();
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(results[0].image.value().tile.value().tile, point.tile);
  EXPECT_EQ(results[0].rank, 1);
  EXPECT_TRUE(results[1].image.value().is_estimate);
  EXPECT_EQ(results[1].rank, 2);
  EXPECT_LT(results[1].image.value().seconds, results[0].image.value().seconds);
}

TEST(Demands, CountsThreadsThatAreUntoldAndGotNoTime) {
  records::Result starved;
  starved.placement.kind = records::DeviceKind::kCpu;
  starved.cpu_seconds_per_item = 0.01;
  starved.items_per_second.value = 100;
  Demands demands;
  demands.cores = 2;
  demands.untold_threads = 8;
  EXPECT_DOUBLE_EQ(demands.excess(starved, std::nullopt), 4);
  starved.placement.threads = 2;
  EXPECT_DOUBLE_EQ(demands.excess(starved, std::nullopt), 1);
}

}  // namespace
}  // namespace flatout::tune
