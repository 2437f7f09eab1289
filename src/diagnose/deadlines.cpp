#include "diagnose/deadlines.h"

#include <fmt/format.h>

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Result;

constexpr double kToleratedMisses = 0.01;

double tail_of(const Result& result) { return result.role.value().tail_seconds; }
double misses_of(const Result& result) { return result.role.value().missed_share; }
const std::string& workload_name(const Result& result) { return result.role.value().workload; }

std::string tail_name(const Result& result) {
  return result.p99_seconds ? "p99" : fmt::format("p99, of only {:.0f} calls,", result.calls);
}

}  // namespace

std::optional<Finding> slowed_by(const std::string& cause, const Result& alone,
                                 const Result& beside) {
  if (!alone.is_measured() || !beside.is_measured() || alone.role.value().unmet_rate)
    return std::nullopt;
  if (!alone.is_under_rate) {
    const double ratio = alone.items_per_second.value / beside.items_per_second.value;
    if (ratio < 1.15) return std::nullopt;
    return Finding{"process-interference",
                   fmt::format("{} slows {}: it does {} a second instead of {}.", cause,
                               workload_name(alone), format_number(beside.items_per_second.value),
                               format_number(alone.items_per_second.value)),
                   {{"alone_per_second", alone.items_per_second.value},
                    {"beside_per_second", beside.items_per_second.value}},
                   "",
                   ratio - 1,
                   workload_name(alone)};
  }
  const double ratio = tail_of(beside) / tail_of(alone);
  if (ratio < kHarmlessDelay) return std::nullopt;
  return Finding{
      "process-interference",
      fmt::format("{} delays {}: its {} goes from {} to {}, and its usual call from {} to {}.",
                  cause, workload_name(alone), tail_name(beside), format_duration(tail_of(alone)),
                  format_duration(tail_of(beside)), format_duration(alone.call_seconds()),
                  format_duration(beside.call_seconds())),
      {{"alone_p99_ms", 1e3 * tail_of(alone)},
       {"beside_p99_ms", 1e3 * tail_of(beside)},
       {"delay_ms", 1e3 * (tail_of(beside) - tail_of(alone))}},
      "",
      ratio - 1,
      workload_name(alone)};
}

bool is_hopeless(const Result& alone) {
  constexpr double kFewestMisses = 3;
  return alone.role.value().unmet_rate || (misses_of(alone) > 5 * kToleratedMisses &&
                                           misses_of(alone) * alone.calls >= kFewestMisses);
}

std::optional<Finding> deadline_verdict(const Result& alone, const Result& together,
                                        const Result* advised, const std::string& advice) {
  const double deadline = alone.role.value().deadline_seconds.value();
  Finding finding{.id = "deadline-missed",
                  .evidence = {{"deadline_ms", 1e3 * deadline},
                               {"alone_p99_ms", 1e3 * tail_of(alone)},
                               {"together_p99_ms", 1e3 * tail_of(together)},
                               {"missed_share", misses_of(together)}},
                  .subject = workload_name(alone)};
  if (is_hopeless(alone)) {
    const auto unmet = alone.role->unmet_rate;
    finding.summary =
        unmet
            ? fmt::format(
                  "{} does {} of its {} items a second even alone, so it falls ever further "
                  "behind its deadline.",
                  workload_name(alone), format_number(alone.items_per_second.value),
                  format_number(*unmet))
            : fmt::format("{} misses its deadline of {} even alone, in {:.0f}% of its calls.",
                          workload_name(alone), format_duration(deadline), 100 * misses_of(alone));
    finding.advice = "No sharing can mend that; 'flatout tune' with --rate and --max-p99 may.";
    return finding;
  }
  const bool was_missed = misses_of(together) > kToleratedMisses;
  finding.summary =
      fmt::format("In company {} misses its deadline of {} in {:.1f}% of its calls.",
                  workload_name(alone), format_duration(deadline), 100 * misses_of(together));
  if (advised == nullptr) {
    finding.advice =
        "No setting of cores, priority or spinning that was tried did better. Lower the others' "
        "rates.";
    return was_missed ? std::optional(finding) : std::nullopt;
  }
  const double ratio = tail_of(*advised) / tail_of(alone);
  const bool is_kept = misses_of(*advised) <= kToleratedMisses;
  finding.id = is_kept ? "deadline-protected" : "deadline-missed";
  const std::string misses = was_missed || !is_kept
                                 ? fmt::format("it misses {:.1f}% instead of {:.1f}%, and ",
                                               100 * misses_of(*advised), 100 * misses_of(together))
                                 : "";
  finding.summary = fmt::format(
      "{} {} its deadline of {} with {}: {}its {} is {} instead of {}, which is {:.2f} times its "
      "own alone.",
      workload_name(alone), is_kept ? "keeps" : "still misses", format_duration(deadline), advice,
      misses, tail_name(*advised), format_duration(tail_of(*advised)),
      format_duration(tail_of(together)), ratio);
  finding.evidence.insert(finding.evidence.end(), {{"advised_p99_ms", 1e3 * tail_of(*advised)},
                                                   {"advised_missed_share", misses_of(*advised)},
                                                   {"over_alone", ratio}});
  finding.advice = is_kept ? "This was measured afresh after the search."
                           : "It is the best that was tried. Lower the others' rates too.";
  return finding;
}

Finding shared_accelerator(const Result& urgent, const Result& other) {
  const double wait = other.call_seconds();
  return {"shared-accelerator",
          fmt::format("{} and {} take turns on one device, so a call of the first can wait for a "
                      "whole one of the second: "
                      "{} on top of its own {}.",
                      workload_name(urgent), workload_name(other), format_duration(wait),
                      format_duration(urgent.call_seconds())),
          {{"longest_wait_ms", 1e3 * wait}, {"ceiling_ms", 1e3 * tail_of(urgent)}},
          fmt::format("Shorter calls of {} cut that wait in proportion, and a lower rate makes it "
                      "rarer. In one process, a "
                      "stream of high priority waits for one kernel at most. That is not measured "
                      "here; its ceiling is "
                      "the {} of running alone.",
                      workload_name(other), format_duration(tail_of(urgent))),
          0,
          workload_name(urgent)};
}

}  // namespace flatout::diagnose
