#include "diagnose/timelines/interference.h"

#include <fmt/ranges.h>

#include "core/median.h"
#include "core/units.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::DeviceWork;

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

}  // namespace

bool share_a_device(const Activity& first, const Activity& second) {
  const records::Gpu one = first.gpu();
  const records::Gpu other = second.gpu();
  const bool is_same = one.identity.empty() || other.identity.empty()
                           ? first.device == second.device &&
                                 (one.name == other.name || one.name.empty() || other.name.empty())
                           : one.identity == other.identity;
  // The same events twice are two copies of one trace.
  const bool is_one_process =
      first.timeline == second.timeline ||
      (first.busy.hull() == second.busy.hull() && first.busy.size() == second.busy.size());
  return is_same && !is_one_process && first.timeline->clock == second.timeline->clock &&
         !first.busy.hull().within(second.busy.hull()).empty();
}

std::optional<records::Finding> interference(const Activity& delayed, const Activity& cause) {
  int64_t queued_ns = 0;
  int64_t longest_ns = 0;
  for (const Activity::Gap& gap : delayed.gaps) {
    const Range queued = gap.time.within({gap.next_issued.value_or(gap.time.end), gap.time.end});
    queued_ns += cause.busy.size_in(queued);
    longest_ns = std::max(longest_ns, cause.busy.size_in(queued));
  }
  const auto [stretched, unknown] = stretched_seconds(delayed, cause.busy);
  const double seconds = seconds_in(queued_ns) + stretched + unknown;
  const double own_seconds = seconds_in(delayed.busy.size());
  if (seconds < 0.2e-3 || seconds < 0.05 * own_seconds) return std::nullopt;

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
