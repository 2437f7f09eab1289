#include "diagnose/timelines/processes.h"

#include <fmt/ranges.h>

#include <filesystem>

#include "diagnose/timelines/copies.h"
#include "diagnose/timelines/gaps.h"
#include "diagnose/timelines/interference.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Timeline;
using records::Usage;

template <class Process>
std::string label_of(const Process& process) {
  const std::string name =
      std::filesystem::path(process.program.empty() ? process.file : process.program).filename();
  return process.process == 0 ? name : fmt::format("{} (pid {})", name, process.process);
}

Usage usage_of(const Timeline& timeline, std::span<const Activity> own) {
  Usage usage{.file = timeline.file,
              .process = timeline.process,
              .program = timeline.program,
              .label = label_of(timeline)};
  Range span;
  std::vector<std::string> devices;
  for (const Activity& activity : own) {
    span = hull(span, activity.busy.hull());
    usage.busy_seconds += seconds_in(activity.busy.size());
    const std::string& name = activity.gpu.name;
    devices.push_back(name.ends_with(')')
                          ? name
                          : fmt::format("{} ({})", name.empty() ? "GPU" : name, activity.device));
  }
  usage.device = fmt::to_string(fmt::join(devices, ", "));
  usage.span_seconds = seconds_in(span.size());
  WorkTotals totals(timeline);
  for (const records::DeviceWork& work : timeline.work) totals.add(work, work.time.size());
  usage.work = totals.sorted();
  return usage;
}

// When other processes had its devices, from its first call or work to its last.
Coverage others_during(const Timeline& timeline, std::span<const Activity> own,
                       const Neighbours& neighbours) {
  Range span;
  for (const records::HostCall& call : timeline.calls) span = hull(span, call.time);
  for (const Activity& activity : own) span = hull(span, activity.busy.hull());
  std::vector<Range> times;
  for (const Activity& activity : own) {
    for (const Activity* other : neighbours.at(&activity))
      std::ranges::copy(other->busy.pieces_in(span), std::back_inserter(times));
  }
  return Coverage::of(std::move(times));
}

void examine_timeline(const Timeline& timeline, std::span<const Activity> own,
                      const Neighbours& neighbours, bool is_one_of_several,
                      records::Explanation& explanation) {
  for (const Activity& activity : own) {
    for (const Activity* other : neighbours.at(&activity)) {
      if (const auto finding = interference(activity, *other))
        explanation.findings.push_back(*finding);
    }
  }
  const Coverage others = others_during(timeline, own, neighbours);
  Usage& usage = explanation.processes.emplace_back(usage_of(timeline, own));
  records::Findings findings = examine_calls(timeline, others, usage);
  for (const Activity& activity : own)
    std::ranges::move(examine_gaps(activity, others), std::back_inserter(findings));
  if (timeline.work.empty() || timeline.calls.empty()) {
    findings.push_back(
        {"cannot-tell",
         fmt::format("The trace holds no {}, so it cannot tell what a call waits for.",
                     timeline.work.empty() ? "device work" : "host calls"),
         {},
         "Record both: 'nsys profile --trace=cuda PROGRAM', or 'nvprof -o FILE.nvvp PROGRAM'."});
  }
  add_about(is_one_of_several ? usage.label : "", std::move(findings), explanation.findings);
}

}  // namespace

void examine_processes(const records::Evidence& evidence, records::Explanation& explanation) {
  const bool are_several = evidence.timelines.size() + evidence.summaries.size() > 1;
  std::vector<Activity> activities;
  for (const Timeline& timeline : evidence.timelines)
    std::ranges::move(activities_of(timeline, label_of(timeline)), std::back_inserter(activities));
  const Neighbours neighbours = neighbours_of(activities);
  for (const Timeline& timeline : evidence.timelines) {
    const auto own = std::ranges::equal_range(activities, &timeline, {}, &Activity::timeline);
    examine_timeline(timeline, {own.begin(), own.end()}, neighbours, are_several, explanation);
  }

  for (Usage usage : evidence.summaries) {
    usage.label = label_of(usage);
    usage.work = shortened(std::move(usage.work));
    records::Findings findings = examine_summary(usage);
    if (const auto finding = launches_dominate(usage)) findings.push_back(*finding);
    add_about(are_several ? usage.label : "", findings, explanation.findings);
    explanation.processes.push_back(std::move(usage));
  }
  if (!are_several) return;
  const bool share_a_clock = evidence.summaries.empty() &&
                             std::ranges::all_of(evidence.timelines, [&](const Timeline& timeline) {
                               return timeline.clock == evidence.timelines.front().clock;
                             });
  const bool any_share =
      std::ranges::any_of(neighbours, [](const auto& entry) { return !entry.second.empty(); });
  std::string note = any_share ? "" : "no two of these processes used one device at one time; ";
  if (!share_a_clock)
    note = "nvprof's text has no common clock, so who delayed whom needs 'nvprof -o FILE.nvvp'; ";
  explanation.notes.push_back(note + "processes that were not traced are invisible");
}

}  // namespace flatout::diagnose
