#include "diagnose/threads.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <ranges>

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Result;

// Less is not worth a finding, and may be noise.
constexpr double kNotable = 1.15;

// Amdahl's law, with each point weighed by its own size.
double serial_share(const std::map<int, double>& seconds) {
  const auto [first_threads, first_seconds] = *seconds.begin();
  std::pair<double, double> best{INFINITY, 0};
  for (int step = 0; step <= 1000; ++step) {
    const double share = step / 1000.0;
    const auto law = [&](int threads) { return share + (1 - share) / threads; };
    double misfit = 0;
    for (const auto& [threads, measured] : seconds) {
      misfit += std::pow(std::log(first_seconds * law(threads) / law(first_threads) / measured), 2);
    }
    best = std::min(best, {misfit, share});
  }
  return best.second;
}

}  // namespace

std::optional<Scaling> thread_scaling(const records::Results& results) {
  std::map<int, double> seconds;
  for (const Result& result : results) {
    if (result.is_measured() && result.placement.threads > 0)
      seconds[result.placement.threads] = result.call_seconds();
  }
  if (seconds.size() < 2) return std::nullopt;
  const auto [fewest, first] = *seconds.begin();
  const auto [most, last] = *seconds.rbegin();
  // The fewest threads that are all but the fastest.
  const double least = std::ranges::min(seconds | std::views::values);
  const auto [best, best_seconds] = *std::ranges::find_if(
      seconds, [&](const auto& entry) { return entry.second <= 1.05 * least; });
  const double speedup = first / last;
  const double efficiency = speedup * fewest / most;
  const double serial = serial_share(seconds);
  const bool is_poor = best < most || (efficiency < 0.65 && serial > 0.25);
  const char* verdict = efficiency > 0.85 ? "almost perfectly" : "well";
  const Finding finding{
      "thread-scaling",
      fmt::format("{} scales {}: {} give {:.2f} times the speed of {}, as if {:.0f}% of the work "
                  "were serial.",
                  results.front().name(), is_poor ? "poorly" : verdict, counted(most, "thread"),
                  speedup, fewest, 100 * serial),
      {{"threads", most * 1.0},
       {"speedup", speedup},
       {"serial_share", serial},
       {"best_threads", best * 1.0}},
      fmt::format(
          "Use {}{}.", counted(best, "thread"),
          is_poor
              ? " for the soonest answer, and give each core a stream of its own for the most items"
              : ""),
      std::max(0.0, last / best_seconds - 1)};
  return Scaling{finding, is_poor};
}

std::optional<Finding> too_many_threads(const Result& unlimited, const Result& limited,
                                        double cores) {
  const std::string advice =
      fmt::format("Set its threads to {}; left to itself it counts the whole machine's cores.",
                  limited.placement.threads);
  if (unlimited.busy_cores() > kNotable * std::ceil(cores)) {
    return Finding{"too-many-threads",
                   fmt::format("{} takes cores that this process was not given: it pins its own "
                               "threads, and keeps {:.1f} busy where {:g} may be used.",
                               unlimited.name(), unlimited.busy_cores(), cores),
                   {{"allowed_cores", cores}, {"busy_cores", unlimited.busy_cores()}},
                   advice};
  }
  // A quota stalls a few calls for long, which the median doesn't see.
  const double ratio = limited.items_per_second.value / unlimited.items_per_second.value;
  if (ratio < kNotable) return std::nullopt;
  return Finding{
      "too-many-threads",
      fmt::format("{} starts more threads than this process has cores, which is {:g}: with {} "
                  "it is {:.2f} times as fast.",
                  unlimited.name(), cores, counted(limited.placement.threads, "thread"), ratio),
      {{"allowed_cores", cores}, {"speedup", ratio}},
      advice,
      ratio - 1};
}

std::optional<Finding> spinning(const Result& spins, const Result& sleeps) {
  const double wasted_cores =
      (spins.cpu_seconds_per_item - sleeps.cpu_seconds_per_item) * spins.items_per_second.value;
  if (spins.cpu_seconds_per_item < 1.5 * sleeps.cpu_seconds_per_item || wasted_cores < 0.1)
    return std::nullopt;
  return Finding{
      "spinning-threads",
      fmt::format("{} keeps its threads spinning between calls, which wastes {:.1f} cores: an item "
                  "takes {} of CPU time, against {} when they sleep.",
                  spins.name(), wasted_cores, format_duration(spins.cpu_seconds_per_item),
                  format_duration(sleeps.cpu_seconds_per_item)),
      {{"wasted_cores", wasted_cores},
       {"spinning_cpu_ms", 1e3 * spins.cpu_seconds_per_item},
       {"sleeping_cpu_ms", 1e3 * sleeps.cpu_seconds_per_item}},
      fmt::format(
          "If anything else needs the cores, set spin=0. A call then takes {} instead of {}.",
          format_duration(sleeps.call_seconds()), format_duration(spins.call_seconds())),
      std::max(0.0, spins.call_seconds() / sleeps.call_seconds() - 1)};
}

std::optional<Finding> idle_slowdown(const Result& paced, const Result& back_to_back) {
  const double ratio = paced.call_seconds() / back_to_back.call_seconds();
  const double gap =
      static_cast<double>(paced.batch) / paced.items_per_second.value - paced.call_seconds();
  // Without a gap, it is a queue that makes calls late.
  if (ratio < 1.25 || gap < paced.call_seconds() / 2) return std::nullopt;
  return Finding{
      "idle-slowdown",
      fmt::format(
          "{} is slower after a pause: a call takes {} after {} of idling, and {} back to back.",
          paced.name(), format_duration(paced.call_seconds()), format_duration(gap),
          format_duration(back_to_back.call_seconds())),
      {{"paced_ms", 1e3 * paced.call_seconds()},
       {"back_to_back_ms", 1e3 * back_to_back.call_seconds()},
       {"gap_ms", 1e3 * gap}},
      "Idle cores and devices sleep, slow their clocks and lose their caches. Plan on the slower "
      "figure, or fix the clocks.",
      ratio - 1};
}

std::optional<Finding> denormals(const Result& kept, const Result& flushed) {
  const double ratio = kept.call_seconds() / flushed.call_seconds();
  if (ratio < kNotable || !flushed.is_right()) return std::nullopt;
  return Finding{
      "denormals",
      fmt::format(
          "Denormal numbers slow {} down: a call takes {}, and {} with them flushed to zero.",
          kept.name(), format_duration(kept.call_seconds()),
          format_duration(flushed.call_seconds())),
      {{"kept_ms", 1e3 * kept.call_seconds()}, {"flushed_ms", 1e3 * flushed.call_seconds()}},
      "Set denormals=flush, which left the outputs right; or zero the model's tiniest weights.",
      ratio - 1};
}

}  // namespace flatout::diagnose
