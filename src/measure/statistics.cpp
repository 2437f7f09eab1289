#include "measure/statistics.h"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "core/range.h"

namespace flatout::measure {
namespace {

using records::Verdict;
using Outcome = Comparison::Outcome;

constexpr int64_t kRuns = 12;
constexpr size_t kLeastPairs = 3;
// A race looks at its comparisons after every round, so one look must be stricter than 95%.
constexpr double kComparisonConfidence = 0.99;
// What the machine may have drifted by between candidates that never shared a round.
constexpr double kUnpairedDrift = 0.1;

double sum_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double t_quantile(double confidence, double samples) {
  return quantile(boost::math::students_t(samples - 1), (1 + confidence) / 2);
}

double standard_error(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = sum_of(values) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1) / count);
}

// Half the interval of a statistic, from its values over consecutive runs of `count` things.
template <class Statistic>
double margin_over_runs(size_t count, double confidence, const Statistic& statistic) {
  const Range all{0, static_cast<int64_t>(count)};
  std::vector<double> runs(std::min(kRuns, all.size()));
  if (runs.size() < 2) return INFINITY;
  for (int64_t i = 0; i < std::ssize(runs); ++i)
    runs[i] = statistic(all.piece(i, std::ssize(runs)));
  return t_quantile(confidence, static_cast<double>(runs.size())) * standard_error(runs);
}

// On a logarithmic scale, so that the interval stays above zero.
Estimate around(double value, double log_margin) {
  return {value, value * std::exp(-log_margin), value * std::exp(log_margin)};
}

double total_cost(Blocks blocks, Goal goal) {
  double seconds = 0;
  double items = 0;
  std::vector<double> medians;
  for (const Block& block : blocks) {
    seconds += block.seconds;
    items += block.items;
    medians.push_back(block.median_seconds);
  }
  return goal == Goal::kLatency ? median_of(medians) : seconds / items;
}

std::vector<double> paired_log_ratios(Blocks first, Blocks second, Goal goal) {
  std::vector<double> ratios;
  auto other = second.begin();
  for (const Block& block : first) {
    while (other != second.end() && other->round < block.round) ++other;
    if (other == second.end() || other->round != block.round || block.round < 0) continue;
    ratios.push_back(std::log(cost_of(block, goal) / cost_of(*other, goal)));
  }
  return ratios;
}

// Yuen's trimmed mean and its interval: a burst of noise that hit one side counts for little.
Estimate trimmed_ratio(std::vector<double> log_ratios) {
  std::vector<double> sorted = log_ratios;
  std::ranges::sort(sorted);
  const size_t cut = sorted.size() / 10;
  const auto kept = std::span(sorted).subspan(cut, sorted.size() - 2 * cut);
  for (double& ratio : log_ratios) ratio = std::clamp(ratio, kept.front(), kept.back());
  const auto count = static_cast<double>(kept.size());
  const double independent = t_quantile(kComparisonConfidence, count) * standard_error(log_ratios);
  const double in_runs = margin_over_runs(log_ratios.size(), kComparisonConfidence, [&](Range run) {
    return sum_of(std::span(log_ratios).subspan(run.begin, run.size())) /
           static_cast<double>(run.size());
  });
  const double widening = static_cast<double>(sorted.size()) / count;
  return around(std::exp(sum_of(kept) / count), widening * std::max(independent, in_runs));
}

Estimate unpaired_ratio(Blocks first, Blocks second, Goal goal) {
  const Estimate a = cost_of(first, goal);
  const Estimate b = cost_of(second, goal);
  return around(a.value / b.value,
                std::hypot(std::log(a.high / a.value), std::log(b.high / b.value), kUnpairedDrift));
}

std::vector<float> sorted_latencies(Blocks blocks) {
  std::vector<float> latencies;
  for (const Block& block : blocks) {
    for (const records::Call& call : block.samples) latencies.push_back(call.seconds);
  }
  std::ranges::sort(latencies);
  return latencies;
}

double quantile_of(const std::vector<float>& sorted, double quantile) {
  return sorted[static_cast<size_t>(std::ceil(quantile * static_cast<double>(sorted.size()))) - 1];
}

std::optional<double> supported_quantile(const std::vector<float>& sorted, double quantile) {
  if (std::ssize(sorted) < calls_to_support(quantile)) return std::nullopt;
  return quantile_of(sorted, quantile);
}

}  // namespace

double cost_of(const Block& block, Goal goal) {
  return goal == Goal::kLatency ? block.median_seconds : block.seconds / block.items;
}

Estimate mean_of(std::span<const double> values) {
  const auto mean = [&](Range run) {
    return sum_of(values.subspan(run.begin, run.size())) / static_cast<double>(run.size());
  };
  return around(
      mean({0, std::ssize(values)}),
      margin_over_runs(values.size(), 0.95, [&](Range run) { return std::log(mean(run)); }));
}

Estimate cost_of(Blocks blocks, Goal goal) {
  return around(total_cost(blocks, goal), margin_over_runs(blocks.size(), 0.95, [&](Range run) {
                  return std::log(total_cost(blocks.subspan(run.begin, run.size()), goal));
                }));
}

int64_t calls_to_support(double quantile) {
  return static_cast<int64_t>(std::ceil(std::log(0.05) / std::log(quantile)));
}

void summarise(records::Result& result) {
  if (result.blocks.empty()) return;
  const Estimate cost = cost_of(result.blocks, Goal::kThroughput);
  result.items_per_second = {1 / cost.value, 1 / cost.high, 1 / cost.low};
  double cpu_seconds = 0;
  result.calls = 0;
  for (const Block& block : result.blocks) {
    result.calls += block.calls;
    cpu_seconds += block.cpu_seconds;
  }
  result.cpu_seconds_per_item = cpu_seconds / result.calls / static_cast<double>(result.batch);
  const std::vector<float> latencies = sorted_latencies(result.blocks);
  result.p50_seconds = supported_quantile(latencies, 0.5);
  // A vendor's tool tells only its median.
  if (latencies.empty()) result.p50_seconds = total_cost(result.blocks, Goal::kLatency);
  result.p90_seconds = supported_quantile(latencies, 0.9);
  result.p99_seconds = supported_quantile(latencies, 0.99);
}

Comparison compare(Blocks first, Blocks second, Goal goal) {
  const std::vector<double> pairs = paired_log_ratios(first, second, goal);
  const Estimate ratio =
      pairs.size() >= kLeastPairs ? trimmed_ratio(pairs) : unpaired_ratio(first, second, goal);
  const double gap = std::abs(std::log(ratio.value));
  const double margin = std::log(ratio.high / ratio.value);
  const double tie = std::log1p(kTie);
  // Two processes with the same settings differ by a percent or so, however long they are timed.
  if (gap >= tie && gap - margin > tie / 2) return {ratio, Outcome::kDifferent};
  if (gap < tie && gap + margin < 1.5 * tie) return {ratio, Outcome::kTie};
  return {ratio, Outcome::kUndecided};
}

std::vector<Standing> rank(std::span<const Blocks> candidates, Goal goal) {
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (!candidates[i].empty()) order.emplace_back(total_cost(candidates[i], goal), i);
  }
  std::ranges::sort(order);
  std::vector<Standing> standings;
  size_t leader = 0;
  for (const auto& [cost, index] : order) {
    Standing standing{index, 1, Verdict::kBest, {1, 1, 1}};
    if (!standings.empty()) {
      const auto against = [&, index = index](size_t place) {
        return compare(candidates[index], candidates[standings[place].index], goal);
      };
      const Comparison comparison = against(leader);
      standing.cost_over_best = leader == 0 ? comparison.ratio : against(0).ratio;
      standing.verdict = comparison.outcome == Outcome::kTie ? Verdict::kTie : Verdict::kUndecided;
      // The totals and the rounds may point opposite ways, when one side met a long stall.
      if (comparison.outcome == Outcome::kDifferent && comparison.ratio.value > 1) {
        leader = standings.size();
        standing.verdict = Verdict::kSlower;
      }
      standing.rank = static_cast<int>(leader) + 1;
    }
    standings.push_back(standing);
  }
  return standings;
}

void conclude(records::Results& results, Goal goal) {
  std::vector<Blocks> candidates;
  for (records::Result& result : results) {
    summarise(result);
    result.rank.reset();
    candidates.push_back(result.is_measured() && result.is_right() ? Blocks(result.blocks)
                                                                   : Blocks());
  }
  std::vector<bool> is_taken(results.size());
  records::Results sorted;
  for (const Standing& standing : rank(candidates, goal)) {
    standing.apply_to(sorted.emplace_back(std::move(results[standing.index])));
    is_taken[standing.index] = true;
  }
  const auto ranked = std::ssize(sorted);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!is_taken[i]) sorted.push_back(std::move(results[i]));
  }
  std::stable_partition(sorted.begin() + ranked, sorted.end(),
                        std::mem_fn(&records::Result::is_measured));
  results = std::move(sorted);
}

double latency_at(const records::Result& result, double quantile) {
  const std::vector<float> latencies = sorted_latencies(result.blocks);
  return latencies.empty() ? result.call_seconds() : quantile_of(latencies, quantile);
}

}  // namespace flatout::measure
