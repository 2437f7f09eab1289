#include "measure/race.h"

#include <random>

#include "core/error.h"

namespace flatout::measure {
namespace {

constexpr double kTight = 0.02;
// Fewer rounds can look tight by luck, and see nothing of slow drift.
constexpr int kLeastRounds = 16;
constexpr double kLeastSeconds = 1;
constexpr int kBriefRounds = 3;
// Even a slow model gets these, so that it has a median and an interval.
constexpr int kRoundsPastBudget = 5;
// The time that a candidate is worth for the sake of its p99 alone.
constexpr double kSecondsForTail = 3.3;

bool has_figures(const Runner& runner, Goal goal) {
  double calls = 0;
  double seconds = 0;
  for (const Block& block : *runner.blocks) {
    calls += block.calls;
    seconds += block.seconds;
  }
  for (const double quantile : {0.9, 0.99}) {
    const auto needed = static_cast<double>(calls_to_support(quantile));
    if (calls < needed && needed * seconds / calls <= kSecondsForTail) return false;
  }
  return cost_of(*runner.blocks, goal).spread() <= kTight;
}

bool is_settled(const std::vector<Runner>& runners, const RaceRules& rules) {
  std::vector<Blocks> candidates;
  for (const Runner& runner : runners) {
    if (!rules.is_brief && !has_figures(runner, rules.goal)) return false;
    candidates.emplace_back(*runner.blocks);
  }
  return std::ranges::none_of(rank(candidates, rules.goal), [](const Standing& standing) {
    return standing.verdict == records::Verdict::kUndecided;
  });
}

void drop_losers(std::vector<Runner>& runners, Goal goal) {
  constexpr double kHopeless = 1.5;
  const auto cost = [&](const Runner& runner) { return cost_of(*runner.blocks, goal).value; };
  std::optional<Runner> leader;
  for (const Runner& runner : runners) {
    if ((!runner.may_lead || runner.may_lead()) && (!leader || cost(runner) < cost(*leader)))
      leader = runner;
  }
  if (!leader) return;
  std::erase_if(runners, [&](const Runner& runner) {
    const Comparison comparison = compare(*runner.blocks, *leader->blocks, goal);
    return comparison.ratio.value >
           (comparison.outcome == Comparison::Outcome::kDifferent ? 1 : kHopeless);
  });
}

bool is_over(const std::vector<Runner>& runners, const RaceRules& rules, int rounds, double spent,
             double round_seconds) {
  const bool is_spent = spent + round_seconds / 2 > rules.budget_seconds;
  const bool is_far_spent = rounds > 1 && spent > (rules.is_brief ? 2 : 3) * rules.budget_seconds;
  if (is_far_spent || (is_spent && rounds >= (rules.is_brief ? kBriefRounds : kRoundsPastBudget)))
    return true;
  if (rules.drops_losers && runners.size() < 2 && rounds > 1) return true;
  const bool has_seen_enough =
      rules.is_brief ? rounds > kBriefRounds : rounds >= kLeastRounds && spent >= kLeastSeconds;
  return has_seen_enough && is_settled(runners, rules);
}

// Beside a slow candidate, which allows few rounds, the others take longer turns.
double block_seconds(const std::vector<Runner>& runners) {
  const double slowest = std::ranges::max(runners, {}, &Runner::call_seconds).call_seconds;
  return std::clamp(slowest / static_cast<double>(2 * runners.size()), kBlockSeconds, 0.25);
}

}  // namespace

Block warm_up(const RunBlock& run, double most_seconds) {
  Block block = run(kBlockSeconds / 2);
  double spent = block.wall_seconds;
  double best = block.median_seconds;
  for (int steady = 0; steady < 2 && spent < most_seconds;) {
    block = run(kBlockSeconds / 2);
    spent += block.wall_seconds;
    steady = block.median_seconds < best * (1 - kTie) ? 0 : steady + 1;
    best = std::min(best, block.median_seconds);
  }
  return block;
}

int race(std::vector<Runner> runners, const RaceRules& rules) {
  std::mt19937 random(rules.first_round);
  double spent = 0;
  int rounds = 0;
  while (!runners.empty()) {
    std::ranges::shuffle(runners, random);
    const double seconds = rules.is_brief ? kBlockSeconds * 0.6 : block_seconds(runners);
    const double before = spent;
    std::erase_if(runners, [&](const Runner& runner) {
      try {
        Block block = runner.run(seconds);
        block.round = rules.first_round + rounds;
        spent += block.wall_seconds;
        runner.blocks->push_back(std::move(block));
        return false;
      } catch (const Cancelled&) {
        throw;
      } catch (const Error&) {
        runner.blocks->clear();
        return true;
      }
    });
    ++rounds;
    if (rules.on_round) rules.on_round(std::min(1.0, spent / rules.budget_seconds));
    if (rules.drops_losers && rounds > 1) drop_losers(runners, rules.goal);
    if (is_over(runners, rules, rounds, spent, spent - before)) break;
  }
  return rules.first_round + rounds;
}

}  // namespace flatout::measure
