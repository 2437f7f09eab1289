#pragma once

#include <span>

#include "core/median.h"
#include "records/result.h"

// From blocks to figures and verdicts. No clock.
namespace flatout::measure {

using records::Block;
using records::Estimate;
using Blocks = std::span<const Block>;

// Differences under this are ties.
inline constexpr double kTie = 0.03;

// What candidates compete on: the time for an item, or the usual time of a call.
enum class Goal : uint8_t { kThroughput, kLatency };

double cost_of(const Block& block, Goal goal);

// With its 95% interval. Neighbouring values drift together, so runs of them count as one sample.
Estimate mean_of(std::span<const double> values);
// The cost of all the blocks together.
Estimate cost_of(Blocks blocks, Goal goal);

// The fewest calls that bound a quantile from above with 95% confidence: 5 for p50, 299 for p99.
int64_t calls_to_support(double quantile);

// However few the calls: with too few for the quantile, this is the slowest of them.
double latency_at(const records::Result& result, double quantile);

// Fills in the figures that come from the result's blocks.
void summarise(records::Result& result);

struct Comparison {
  enum class Outcome : uint8_t { kTie, kUndecided, kDifferent };
  Estimate ratio;  // Of the first one's cost to the second's.
  Outcome outcome = Outcome::kUndecided;
};

// Round by round where both ran, so that the machine's drift cancels.
Comparison compare(Blocks first, Blocks second, Goal goal);

struct Standing {
  size_t index = 0;
  int rank = 1;  // One more than the number of candidates that are clearly better.
  records::Verdict verdict = records::Verdict::kBest;
  Estimate cost_over_best;

  void apply_to(records::Result& result) const {
    result.rank = rank;
    result.verdict = verdict;
    result.cost_over_best = cost_over_best;
  }
};

// From the best. Candidates without blocks are left out.
std::vector<Standing> rank(std::span<const Blocks> candidates, Goal goal);

// Summarises and ranks the results, and sorts them: the ranked, the wrong, then the failed.
void conclude(records::Results& results, Goal goal);

}  // namespace flatout::measure
