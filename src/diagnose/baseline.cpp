#include "diagnose/baseline.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "records/labels.h"

namespace flatout::diagnose {
namespace {

using records::BenchRecord;
using records::Estimate;
using records::Result;

// The row with the same target, settings, batch and shapes. A new export of a single model may have
// any name. One of several is matched by its path, or else by a file name that only it has.
const Result* counterpart(const Result& old, const BenchRecord& now, bool by_model) {
  const auto name = [](const Result& result) {
    return std::filesystem::path(result.model).filename();
  };
  std::vector<const Result*> alike;
  for (const Result& result : now.results) {
    if (result.target != old.target || result.batch != old.batch) continue;
    if (result.error.empty() && result.shapes != old.shapes) continue;
    if (by_model && name(result) != name(old)) continue;
    if (result.settings != old.settings) continue;
    if (!by_model || result.model == old.model) return &result;
    alike.push_back(&result);
  }
  return alike.size() == 1 ? alike.front() : nullptr;
}

// The range that its speed moved in. Runs minutes apart differ more than a mean's interval says.
Estimate cost_range(const Result& result, bool by_latency) {
  std::vector<double> costs;
  costs.reserve(result.blocks.size());
  for (const records::Block& block : result.blocks) {
    costs.push_back(by_latency ? block.median_seconds : block.seconds / block.items);
  }
  std::ranges::sort(costs);
  const Estimate& rate = result.items_per_second;
  Estimate cost{1 / rate.value, 1 / rate.high, 1 / rate.low};
  if (costs.empty()) return cost;
  if (by_latency) cost.low = cost.high = cost.value = costs[costs.size() / 2];
  return {cost.value, std::min(cost.low, costs[costs.size() / 10]),
          std::max(cost.high, costs[costs.size() - 1 - costs.size() / 10])};
}

double machine_slowdown(const BenchRecord& now, const BenchRecord& baseline) {
  const double before = baseline.conditions.yardstick_flops_per_second.value;
  const double after = now.conditions.yardstick_flops_per_second.value;
  const auto taken = [](const records::Conditions& machine) {
    return (machine.foreign_cores + machine.stolen_cores) / std::max(1, machine.cores);
  };
  // A pool waits for its slowest thread, so a little other work slows it a great deal.
  const double crowding = std::max(0.0, taken(now.conditions) - taken(baseline.conditions) - 0.04);
  return (before > 0 && after > 0 ? before / after : 1) * (1 + 10 * crowding);
}

}  // namespace

BaselineVerdict compare_with_baseline(const BenchRecord& now, const BenchRecord& baseline,
                                      std::optional<double> limit) {
  const records::Labels labels(now.results);
  const bool by_model = labels.models_vary() || records::Labels(baseline.results).models_vary();
  const double machine = machine_slowdown(now, baseline);
  BaselineVerdict verdict;
  const auto fail = [&](std::string why) {
    if (limit && verdict.failure.empty()) verdict.failure = std::move(why);
  };
  bool has_match = false;
  for (const Result& old : baseline.results) {
    const Result* result = old.rank ? counterpart(old, now, by_model) : nullptr;
    if (result == nullptr) continue;
    has_match = true;
    const std::string label = labels(*result);
    if (!result->rank) {
      fail(label + " worked in the baseline, and no longer does");
      continue;
    }
    const Estimate before = cost_range(old, now.load.has_rate());
    const Estimate after = cost_range(*result, now.load.has_rate());
    const double change = after.value / before.value - 1;
    const double least = after.low / before.high / std::max(1.0, machine) - 1;
    const double most = after.high / before.low / std::min(1.0, machine) - 1;
    const bool is_slower = least > limit.value_or(0);
    records::Finding finding{
        is_slower ? "slower-than-baseline" : "against-baseline",
        fmt::format(
            "{} takes {:.1f}% {} time than in the baseline; with the noise, {:+.1f}% to {:+.1f}%.",
            label, 100 * std::abs(change), change > 0 ? "more" : "less", 100 * least, 100 * most),
        {{"slowdown", change},
         {"least_slowdown", least},
         {"most_slowdown", most},
         {"machine_slowdown", machine - 1}}};
    if (is_slower) {
      finding.advice = "Compare the layers of both with --profile.";
      fail(fmt::format("{} is at least {:.1f}% slower than the baseline", label, 100 * least));
    } else if (limit && change > *limit) {
      finding.advice =
          "The noise hides whether it is over the limit. A quieter machine would tell.";
    }
    verdict.findings.push_back(finding);
  }
  if (!has_match) {
    verdict.failure =
        "no row of the baseline has the target, settings and shapes of one in this run";
  }
  return verdict;
}

}  // namespace flatout::diagnose
