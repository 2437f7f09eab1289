#pragma once

#include <cmath>
#include <fstream>
#include <iterator>
#include <random>

#include "measure/race.h"

// Races between scripted candidates, on a recording of a real machine's changing speed.
namespace flatout::measure {

// The time of one fixed call, in any unit, for each 10 ms in turn.
struct Recording {
  explicit Recording(const std::string& path) {
    std::ifstream file(path);
    times.assign(std::istream_iterator<double>(file), {});
    usual = median_of(times);
  }

  std::vector<double> times;
  double usual = 0;
};

class Replay {
 public:
  Replay(const Recording& recording, unsigned seed)
      : random_(seed),
        times_(recording.times),
        usual_(recording.usual),
        clock_(std::uniform_real_distribution(
            0.0, kTick * static_cast<double>(times_.size()))(random_)) {}

  // A worker whose call takes this long on the machine at its usual speed.
  RunBlock worker(double call_seconds) {
    // Each process has its own layout of memory. This is the spread that was seen between them.
    call_seconds *= std::lognormal_distribution(0.0, 0.007)(random_);
    return [this, call_seconds](double seconds) {
      const double start = clock_;
      do {
        call(call_seconds);
      } while (clock_ - start < seconds / 8);
      Block block;
      std::vector<double> latencies;
      while (block.seconds < seconds) block.seconds += latencies.emplace_back(call(call_seconds));
      block.items = block.calls = static_cast<double>(latencies.size());
      block.median_seconds = median_of(latencies);
      block.wall_seconds = clock_ - start;
      return block;
    };
  }

  // The standings of two, the second of which takes `ratio` times as long.
  std::vector<Standing> race_two(double call_seconds, double ratio) {
    std::array<std::vector<Block>, 2> blocks;
    race({{worker(call_seconds), blocks.data(), call_seconds},
          {worker(ratio * call_seconds), &blocks[1], call_seconds}},
         {.budget_seconds = 10});
    return rank(std::array<Blocks, 2>{blocks[0], blocks[1]}, Goal::kThroughput);
  }

 private:
  static constexpr double kTick = 0.01;

  double call(double work) {
    const double start = clock_;
    for (auto tick = static_cast<size_t>(clock_ / kTick); work > 0; ++tick) {
      const double slowness = times_[tick % times_.size()] / usual_;
      const double step = std::min(work * slowness, static_cast<double>(tick + 1) * kTick - clock_);
      work = step < work * slowness ? work - step / slowness : 0;
      clock_ += step;
    }
    return clock_ - start;
  }

  std::mt19937 random_;
  std::span<const double> times_;
  double usual_;
  double clock_;
};

// In how many of `runs` seeded races the first candidate, or with a `ratio` of 1 either, wins
// alone.
inline int count_wins(const std::string& path, double call_seconds, double ratio, int runs) {
  const Recording recording(path);
  int wins = 0;
  for (int seed = 0; seed < runs; ++seed) {
    const std::vector<Standing> standings = Replay(recording, seed).race_two(call_seconds, ratio);
    wins += standings[1].rank == 2 && (ratio == 1 || standings[0].index == 0) ? 1 : 0;
  }
  return wins;
}

}  // namespace flatout::measure
