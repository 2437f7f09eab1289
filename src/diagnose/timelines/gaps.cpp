#include "diagnose/timelines/gaps.h"

#include <numeric>

#include "core/median.h"
#include "core/units.h"
#include "diagnose/timelines/blocking.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Finding;

// From a call to the start of its work on an idle device, at most.
constexpr int64_t kLaunchNs = 30'000;
// A longer pause is the host doing something other than launching.
constexpr int64_t kLongGapNs = 200'000;

// Long calls that allocate memory, make streams or load code, unless they go on being made.
Coverage setting_up(const records::Timeline& timeline) {
  constexpr int64_t kLongCallNs = 5'000'000;
  constexpr size_t kHabit = 10;
  std::map<int32_t, std::vector<Range>> by_name;
  for (const records::HostCall& call : timeline.calls) {
    if (call.time.size() < kLongCallNs) continue;
    const CallRole role = role_of(timeline.names[call.name]);
    if (role == CallRole::kOther || role == CallRole::kFree)
      by_name[call.name].push_back(call.time);
  }
  std::vector<Range> times;
  for (const auto& [name, calls] : by_name) {
    const auto late = std::ranges::count_if(calls, [&](Range time) {
      return time.begin > timeline.work[timeline.work.size() / 4].time.end;
    });
    if (std::cmp_less(late, kHabit)) times.insert(times.end(), calls.begin(), calls.end());
  }
  return Coverage::of(std::move(times));
}

// Those far longer than the third longest happen only once or twice, and are no pattern.
double drop_one_offs(std::vector<double>& pauses) {
  std::ranges::sort(pauses);
  const double longest = pauses.size() < 3 ? 0 : 4 * pauses[pauses.size() - 3];
  const auto first = std::ranges::upper_bound(pauses, longest);
  const double seconds = std::reduce(first, pauses.end());
  pauses.erase(first, pauses.end());
  return seconds;
}

std::string launch_advice(double share) {
  return "Replay them as a CUDA graph, fuse them, or use a larger batch. " +
         ceiling_without(share) + " A profiler itself slows launches.";
}

Finding launch_bound(const Activity& activity, double gap_seconds, double steady_seconds) {
  const auto kernels = static_cast<double>(activity.kernels);
  const double share = gap_seconds / steady_seconds;
  return {"launch-bound",
          fmt::format("The host launches kernels more slowly than the device runs them: it stands "
                      "idle between them for {} of {}. The {} take {} each, and the gaps {}.",
                      format_duration(gap_seconds), format_duration(steady_seconds),
                      counted(activity.kernels, "kernel"),
                      format_duration(seconds_in(activity.kernel_ns) / kernels),
                      format_duration(gap_seconds / kernels)),
          {{"idle_ms", 1e3 * gap_seconds},
           {"busy_ms", 1e3 * seconds_in(activity.busy.size())},
           {"idle_share", share},
           {"kernels", kernels}},
          launch_advice(share),
          gain_without(share)};
}

Finding device_idle(const Activity& activity, const std::vector<double>& pauses,
                    double steady_seconds) {
  const double seconds = std::reduce(pauses.begin(), pauses.end());
  const double share = seconds / steady_seconds;
  return {
      "device-idle",
      fmt::format("The device waits for the host, which gives it nothing to do for {} of {}: {}, "
                  "the usual one of {} and the longest of {}.",
                  format_duration(seconds), format_duration(steady_seconds),
                  counted(std::ssize(pauses), "pause"), format_duration(median_of(pauses)),
                  format_duration(pauses.back())),
      {{"idle_ms", 1e3 * seconds},
       {"busy_ms", 1e3 * seconds_in(activity.busy.size())},
       {"idle_share", share},
       {"pauses", static_cast<double>(pauses.size())}},
      "Unless a camera or a clock sets the pace, prepare the next input while the device works, "
      "and allocate memory only once. " +
          ceiling_without(share),
      gain_without(share)};
}

}  // namespace

records::Findings examine_gaps(const Activity& activity, const Coverage& others) {
  constexpr double kLeastSeconds = 1e-3;
  constexpr int64_t kLeastKernels = 50;
  const Range span = activity.busy.hull();
  const Coverage set_up = setting_up(*activity.timeline);
  // A trace that is mostly start-up says little of the steady state.
  if (2 * set_up.size_in(span) > span.size()) return {};

  double launch_seconds = 0;
  std::vector<double> pauses;
  for (const Activity::Gap& gap : activity.gaps) {
    if (gap.time.begin < span.begin || (!gap.next_issued && !activity.timeline->calls.empty()))
      continue;
    const Range starved =
        gap.time.within({gap.time.begin, gap.next_issued.value_or(gap.time.end) + kLaunchNs});
    const int64_t idle_ns =
        starved.size() - std::max(set_up.size_in(starved), others.size_in(starved));
    if (starved.size() < kLongGapNs) {
      launch_seconds += gap.next_issued ? seconds_in(idle_ns) : 0;
    } else if (idle_ns > 0) {
      pauses.push_back(seconds_in(idle_ns));
    }
  }
  const double steady_seconds =
      seconds_in(span.size() - set_up.size_in(span)) - drop_one_offs(pauses);
  records::Findings findings;
  if (activity.kernels >= kLeastKernels &&
      launch_seconds > std::max(kLeastSeconds / 2, 0.35 * steady_seconds))
    findings.push_back(launch_bound(activity, launch_seconds, steady_seconds));
  if (std::reduce(pauses.begin(), pauses.end()) > std::max(kLeastSeconds, 0.45 * steady_seconds))
    findings.push_back(device_idle(activity, pauses, steady_seconds));
  return findings;
}

std::optional<Finding> launches_dominate(const records::Usage& usage) {
  double seconds = 0;
  int64_t count = 0;
  for (const records::CallSplit& call : usage.calls) {
    // A launch that loads code takes far longer than one that only queues.
    if (!contains(call.name, "Launch") || call.seconds > 200e-6 * static_cast<double>(call.count))
      continue;
    seconds += call.seconds;
    count += call.count;
  }
  if (count < 50 || usage.busy_seconds <= 0 || seconds < 1.5 * usage.busy_seconds)
    return std::nullopt;
  const double share = 1 - usage.busy_seconds / seconds;
  return Finding{"launch-bound",
                 fmt::format("The host launches kernels more slowly than the device runs them: {} "
                             "launches take {}, and all the device's work {}.",
                             count, format_duration(seconds), format_duration(usage.busy_seconds)),
                 {{"launch_ms", 1e3 * seconds}, {"busy_ms", 1e3 * usage.busy_seconds}},
                 launch_advice(share),
                 gain_without(share)};
}

}  // namespace flatout::diagnose
