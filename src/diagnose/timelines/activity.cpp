#include "diagnose/timelines/activity.h"

#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::DeviceWork;
using records::WorkTotal;

std::optional<int64_t> issue_time(const records::Timeline& timeline, const DeviceWork& work) {
  const auto call = std::ranges::lower_bound(timeline.calls, work.correlation, {},
                                             &records::HostCall::correlation);
  if (work.correlation < 0 || call == timeline.calls.end() || call->correlation != work.correlation)
    return std::nullopt;
  return call->time.begin;
}

// "void ns::(anonymous namespace)::kernel<float>(int)" is "ns::kernel".
std::string short_name(std::string_view name) {
  constexpr size_t kLongest = 80;
  if (name.starts_with("void ")) name.remove_prefix(5);
  std::string plain;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0 && (letter != ':' || !(plain.empty() || plain.ends_with("::")))) plain += letter;
    if ((letter == '>' || letter == ')') && depth > 0) --depth;
  }
  return (plain.empty() ? std::string(name) : plain).substr(0, kLongest);
}

}  // namespace

std::vector<Activity> activities_of(const records::Timeline& timeline, const std::string& label) {
  std::map<int64_t, Activity> by_device;
  for (const DeviceWork& work : timeline.work) {
    Activity& activity = by_device[timeline.streams[work.stream].device];
    const int64_t free_from = activity.busy.hull().end;
    if (work.time.begin > free_from && !work.time.empty()) {
      const auto issued = issue_time(timeline, work);
      const int64_t begin = activity.gaps.empty() ? issued.value_or(work.time.begin) : free_from;
      activity.gaps.push_back({{begin, work.time.begin}, issued});
    }
    activity.busy.add(work.time);
    if (work.kind != records::WorkKind::kKernel) continue;
    ++activity.kernels;
    activity.kernel_ns = std::min(activity.kernel_ns + work.time.size(), INT64_MAX / 2);
    activity.longest_kernel_ns = std::max(activity.longest_kernel_ns, work.time.size());
  }
  std::vector<Activity> activities;
  for (auto& [device, activity] : by_device) {
    activity.timeline = &timeline;
    activity.device = device;
    if (timeline.gpus.contains(device)) activity.gpu = timeline.gpus.at(device);
    activity.label = label;
    activities.push_back(std::move(activity));
  }
  return activities;
}

void WorkTotals::add(const DeviceWork& work, int64_t nanoseconds) {
  WorkTotal& total = by_name_[work.name];
  total.kind = work.kind;
  ++total.count;
  total.seconds += seconds_in(nanoseconds);
}

std::vector<WorkTotal> WorkTotals::sorted() const {
  std::vector<WorkTotal> totals;
  for (const auto& [name, total] : by_name_)
    totals.emplace_back(total).name = timeline_->names[name];
  return shortened(std::move(totals));
}

std::vector<WorkTotal> shortened(std::vector<WorkTotal> totals) {
  std::map<std::string, WorkTotal> merged;
  for (const WorkTotal& total : totals) {
    const std::string name =
        total.kind == records::WorkKind::kKernel ? short_name(total.name) : total.name;
    WorkTotal& sum = merged.try_emplace(name, WorkTotal{name, total.kind}).first->second;
    sum.count += total.count;
    sum.seconds += total.seconds;
  }
  totals.clear();
  for (auto& entry : merged) totals.push_back(std::move(entry.second));
  std::ranges::stable_sort(totals, std::greater(), &WorkTotal::seconds);
  return totals;
}

}  // namespace flatout::diagnose
