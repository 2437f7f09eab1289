#pragma once

#include <functional>

#include "measure/statistics.h"

// When to measure whom, and when to stop. No clock: time is what the blocks say they took.
namespace flatout::measure {

// Long enough to hide the switch between candidates, and short enough that a round sees one
// machine.
inline constexpr double kBlockSeconds = 0.04;

// Runs a block of about that many seconds.
using RunBlock = std::function<Block(double seconds)>;

// Runs blocks until they no longer get faster, or have taken `most_seconds`. Returns the last.
Block warm_up(const RunBlock& run, double most_seconds);

struct Runner {
  RunBlock run;
  // Where its blocks are kept. They are dropped, and it leaves the race, if `run` throws Error.
  std::vector<Block>* blocks = nullptr;
  double call_seconds = 0;
  // Whether others may be dropped for losing to it. If this is empty, they may.
  std::function<bool()> may_lead;
};

struct RaceRules {
  Goal goal = Goal::kThroughput;
  double budget_seconds = 0;
  int first_round = 0;
  // A brief race wants only the order, and has fewer rounds.
  bool is_brief = false;
  bool drops_losers = false;
  // Called after each round with the share of the budget that is spent.
  std::function<void(double)> on_round;
};

// Gives each runner a block a round, in changing order, until the intervals are tight and the
// order is settled, or the budget is spent. Returns the next round's number.
int race(std::vector<Runner> runners, const RaceRules& rules);

}  // namespace flatout::measure
