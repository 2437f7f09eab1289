#include "diagnose/timelines/processes.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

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

Usage usage_of(const Timeline& timeline, const std::vector<const Activity*>& own) {
  Usage usage{.file = timeline.file,
              .process = timeline.process,
              .program = timeline.program,
              .label = label_of(timeline)};
  Range span;
  std::vector<std::string> devices;
  for (const Activity* activity : own) {
    span = hull(span, activity->busy.hull());
    usage.busy_seconds += seconds_in(activity->busy.size());
    const std::string name = activity->gpu().name;
    devices.push_back(name.ends_with(')')
                          ? name
                          : fmt::format("{} ({})", name.empty() ? "GPU" : name, activity->device));
  }
  usage.device = fmt::to_string(fmt::join(devices, ", "));
  usage.span_seconds = seconds_in(span.size());
  WorkTotals totals(timeline);
  for (const records::DeviceWork& work : timeline.work) totals.add(work, work.time.size());
  usage.work = totals.sorted();
  return usage;
}

// Returns whether it shared a device.
bool examine_timeline(const Timeline& timeline, const std::vector<Activity>& activities,
                      bool is_one_of_several, records::Explanation& explanation) {
  std::vector<const Activity*> own;
  std::vector<Range> others_times;
  records::Findings findings;
  for (const Activity& activity : activities) {
    if (activity.timeline != &timeline) continue;
    own.push_back(&activity);
    for (const Activity& other : activities) {
      if (!share_a_device(activity, other)) continue;
      others_times.insert(others_times.end(), other.busy.pieces().begin(),
                          other.busy.pieces().end());
      if (const auto finding = interference(activity, other))
        explanation.findings.push_back(*finding);
    }
  }
  const Coverage others = Coverage::of(std::move(others_times));
  Usage& usage = explanation.processes.emplace_back(usage_of(timeline, own));
  findings = examine_calls(timeline, others, usage);
  for (const Activity* activity : own)
    std::ranges::move(examine_gaps(*activity, others), std::back_inserter(findings));
  if (timeline.work.empty() || timeline.calls.empty()) {
    findings.push_back(
        {"cannot-tell",
         fmt::format("The trace holds no {}, so it cannot tell what a call waits for.",
                     timeline.work.empty() ? "device work" : "host calls"),
         {},
         "Record both: 'nsys profile --trace=cuda PROGRAM', or 'nvprof -o FILE.nvvp PROGRAM'."});
  }
  add_about(is_one_of_several ? usage.label : "", std::move(findings), explanation.findings);
  return others.size() > 0;
}

}  // namespace

void examine_processes(const records::Evidence& evidence, records::Explanation& explanation) {
  const bool are_several = evidence.timelines.size() + evidence.summaries.size() > 1;
  std::vector<Activity> activities;
  for (const Timeline& timeline : evidence.timelines)
    std::ranges::move(activities_of(timeline, label_of(timeline)), std::back_inserter(activities));
  bool any_share = false;
  for (const Timeline& timeline : evidence.timelines)
    any_share |= examine_timeline(timeline, activities, are_several, explanation);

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
  std::string note = any_share ? "" : "no two of these processes used one device at one time; ";
  if (!share_a_clock)
    note = "nvprof's text has no common clock, so who delayed whom needs 'nvprof -o FILE.nvvp'; ";
  explanation.notes.push_back(note + "processes that were not traced are invisible");
}

}  // namespace flatout::diagnose
