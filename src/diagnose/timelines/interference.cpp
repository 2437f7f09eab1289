#include "diagnose/timelines/interference.h"

#include <fmt/ranges.h>

#include "core/median.h"
#include "core/units.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::DeviceWork;

// The most that kernels can have been stretched by. It looks only at the times that `busy` spans,
// since a long process may meet many short ones.
double overlap_seconds(const Activity& delayed, const Coverage& busy) {
  const std::vector<DeviceWork>& all = delayed.timeline->work;
  const Range span = busy.hull();
  double seconds = 0;
  for (auto work = std::ranges::lower_bound(all, span.begin - delayed.longest_kernel_ns, {},
                                            [](const DeviceWork& each) { return each.time.begin; });
       work != all.end() && work->time.begin < span.end; ++work) {
    if (delayed.owns(*work) && work->kind == records::WorkKind::kKernel)
      seconds += seconds_in(busy.size_in(work->time));
  }
  return seconds;
}

// A kernel that is suspended for another process's turn just looks longer than it does alone.
// The second figure is the overlap of kernels that never ran alone, which bounds their stretch.
std::pair<double, double> stretched_seconds(const Activity& delayed, const Coverage& busy) {
  std::map<int32_t, std::vector<double>> alone;
  std::vector<const DeviceWork*> overlapped;
  for (const DeviceWork& work : delayed.timeline->work) {
    if (!delayed.owns(work) || work.kind != records::WorkKind::kKernel) continue;
    if (busy.size_in(work.time) > 0) {
      overlapped.push_back(&work);
    } else {
      alone[work.name].push_back(seconds_in(work.time.size()));
    }
  }
  std::map<int32_t, double> usual;
  for (auto& [name, times] : alone) usual[name] = median_of(std::move(times));
  double seconds = 0;
  double unknown = 0;
  for (const DeviceWork* work : overlapped) {
    if (!usual.contains(work->name)) {
      unknown += seconds_in(busy.size_in(work->time));
      continue;
    }
    seconds += std::min(seconds_in(work->time.size()) - usual[work->name],
                        seconds_in(busy.size_in(work->time)));
  }
  return {std::max(0.0, seconds), unknown};
}

bool share_a_device(const Activity& first, const Activity& second) {
  const records::Gpu& one = first.gpu;
  const records::Gpu& other = second.gpu;
  const bool is_same = one.identity.empty() || other.identity.empty()
                           ? first.device == second.device &&
                                 (one.name == other.name || one.name.empty() || other.name.empty())
                           : one.identity == other.identity;
  // The same events twice are two copies of one trace.
  const bool is_one_process =
      first.timeline == second.timeline ||
      (first.busy.hull() == second.busy.hull() && first.busy.size() == second.busy.size());
  return is_same && !is_one_process;
}

}  // namespace

Neighbours neighbours_of(std::span<const Activity> activities) {
  Neighbours neighbours;
  std::map<std::string_view, std::vector<const Activity*>> by_clock;
  for (const Activity& activity : activities) {
    neighbours.try_emplace(&activity);
    if (activity.busy.size() > 0) by_clock[activity.timeline->clock].push_back(&activity);
  }
  for (auto& [clock, timed] : by_clock) {
    std::ranges::sort(timed, {}, [](const Activity* each) { return each->busy.hull().begin; });
    for (size_t i = 0; i < timed.size(); ++i) {
      const int64_t end = timed[i]->busy.hull().end;
      for (size_t j = i + 1; j < timed.size() && timed[j]->busy.hull().begin < end; ++j) {
        if (!share_a_device(*timed[i], *timed[j])) continue;
        neighbours[timed[i]].push_back(timed[j]);
        neighbours[timed[j]].push_back(timed[i]);
      }
    }
  }
  for (auto& [activity, others] : neighbours) std::ranges::sort(others);
  return neighbours;
}

std::optional<records::Finding> interference(const Activity& delayed, const Activity& cause) {
  const Range span = cause.busy.hull();
  int64_t queued_ns = 0;
  int64_t longest_ns = 0;
  for (auto gap = std::ranges::upper_bound(delayed.gaps, span.begin, {},
                                           [](const Activity::Gap& each) { return each.time.end; });
       gap != delayed.gaps.end(); ++gap) {
    const Range queued =
        gap->time.within({gap->next_issued.value_or(gap->time.end), gap->time.end});
    queued_ns += cause.busy.size_in(queued);
    longest_ns = std::max(longest_ns, cause.busy.size_in(queued));
    if (gap->time.end >= span.end) break;
  }
  const double own_seconds = seconds_in(delayed.busy.size());
  const double notable = std::max(0.2e-3, 0.05 * own_seconds);
  if (seconds_in(queued_ns) + overlap_seconds(delayed, cause.busy) < notable) return std::nullopt;
  const auto [stretched, unknown] = stretched_seconds(delayed, cause.busy);
  const double seconds = seconds_in(queued_ns) + stretched + unknown;
  if (seconds < notable) return std::nullopt;

  std::vector<std::string> ways;
  if (queued_ns > 0) {
    ways.push_back(fmt::format("its work queued for {} behind the other's, up to {} at a time",
                               format_duration(seconds_in(queued_ns)),
                               format_duration(seconds_in(longest_ns))));
  }
  if (stretched > 0.05 * seconds)
    ways.push_back(
        fmt::format("its kernels took {} longer while both ran", format_duration(stretched)));
  if (unknown > 0.05 * seconds)
    ways.push_back(fmt::format(
        "for {} both had kernels under way, which is only a bound until it is traced alone",
        format_duration(unknown)));
  const double share = seconds / (seconds_in(queued_ns) + own_seconds);
  return records::Finding{
      "process-interference",
      fmt::format(
          "{} delays {} by {}{}: {}. They use the device for {} and {}. Processes that were "
          "not traced are invisible here.",
          cause.label, delayed.label, unknown > 0.05 * seconds ? "up to " : "",
          format_duration(seconds), fmt::join(ways, ", and "),
          format_duration(seconds_in(cause.busy.size())), format_duration(own_seconds)),
      {{"delay_ms", 1e3 * seconds},
       {"queued_ms", 1e3 * seconds_in(queued_ns)},
       {"stretched_ms", 1e3 * stretched},
       {"overlap_ms", 1e3 * unknown},
       {"longest_delay_ms", 1e3 * seconds_in(longest_ns)},
       {"delayed_pid", static_cast<double>(delayed.timeline->process)},
       {"delayed_device_ms", 1e3 * own_seconds},
       {"cause_pid", static_cast<double>(cause.timeline->process)},
       {"cause_device_ms", 1e3 * seconds_in(cause.busy.size())}},
      fmt::format(
          "Processes take turns on a GPU. Run {} less often or in shorter calls, or put both "
          "in one process and give the urgent one a stream of high priority. The ceiling is "
          "that {}.",
          cause.label, format_duration(seconds)),
      seconds / seconds_in(std::max<int64_t>(1, delayed.busy.hull().size())) *
          std::min(1.0, 2 * share)};
}

}  // namespace flatout::diagnose
