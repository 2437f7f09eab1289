#include "evidence/timelines/builder.h"

#include <cmath>

#include "core/error.h"
#include "core/units.h"

namespace flatout::evidence {
namespace {

using records::DeviceWork;
using records::HostCall;
using records::kNoStream;
using records::Timeline;

// Sums and differences of two such times still fit.
constexpr int64_t kLatest = (int64_t{1} << 62) - 1;
constexpr size_t kMostProcesses = 1024;

template <class Event>
void settle_times(std::vector<Event>& events, int64_t origin_ns) {
  std::erase_if(events, [&](const Event& event) {
    const auto [start, end] = event.time;
    return start < -origin_ns || end < start || end > kLatest - origin_ns;
  });
  for (Event& event : events) event.time = event.time.shifted(origin_ns);
}

// Of a runtime call and the driver call inside it, the outer one stands for both.
void sort_calls(std::vector<HostCall>& calls) {
  std::ranges::sort(calls, {}, [](const HostCall& call) {
    return std::tuple(call.correlation, call.time.begin, -call.time.end);
  });
  const auto inner = std::ranges::unique(calls, [](const HostCall& first, const HostCall& second) {
    return first.correlation == second.correlation && first.time.contains(second.time);
  });
  calls.erase(inner.begin(), inner.end());
}

// Gives each timeline only the names and streams that it uses.
class Renumbering {
 public:
  template <class Item>
  int32_t operator()(int32_t index, const std::vector<Item>& all, std::vector<Item>& own) {
    if (index == kNoStream) return index;
    const auto [entry, is_new] = numbers_.try_emplace(index, static_cast<int32_t>(own.size()));
    if (is_new) own.push_back(all[index]);
    return entry->second;
  }

 private:
  std::unordered_map<int32_t, int32_t> numbers_;
};

}  // namespace

int32_t TimelineBuilder::name(std::string_view text) {
  if (const auto known = name_indices_.find(text); known != name_indices_.end())
    return known->second;
  names_.emplace_back(text);
  return name_indices_[names_.back()] = static_cast<int32_t>(names_.size() - 1);
}

int32_t TimelineBuilder::stream(const StreamId& id) {
  const auto [entry, is_new] = stream_indices_.try_emplace(id, std::ssize(streams_));
  if (is_new) streams_.push_back({.context = id.context});
  return entry->second;
}

// A stream that names no process belongs to the one whose call last preceded its first work.
std::vector<int64_t> TimelineBuilder::stream_owners() const {
  std::vector<std::optional<int64_t>> known(streams_.size());
  for (const auto& [id, index] : stream_indices_) known[index] = id.process;
  for (const DeviceWork& work : work_) {
    if (known[work.stream] || calls_.size() < 2) continue;
    int64_t latest = -1;
    for (const auto& [process, calls] : calls_) {
      const auto call =
          std::ranges::lower_bound(calls, work.correlation, {}, &HostCall::correlation);
      if (call == calls.end() || call->correlation != work.correlation ||
          call->time.begin > work.time.begin || call->time.begin < latest)
        continue;
      latest = call->time.begin;
      known[work.stream] = process;
    }
  }
  std::vector<int64_t> owners(known.size());
  std::ranges::transform(known, owners.begin(), [&](const std::optional<int64_t>& process) {
    return process.value_or(calls_.empty() ? 0 : calls_.begin()->first);
  });
  return owners;
}

std::vector<Timeline> TimelineBuilder::finish(const Timeline& common, int64_t origin_ns) && {
  if (origin_ns < 0 || origin_ns > kLatest) origin_ns = 0;
  if (calls_.size() > kMostProcesses) throw Error("holds over {} processes", kMostProcesses);
  settle_times(work_, origin_ns);
  std::ranges::sort(work_, {}, [](const DeviceWork& work) {
    return std::tuple(work.time.begin, work.correlation, work.time.end, work.stream);
  });
  std::ranges::sort(waits_, {}, &records::Wait::correlation);
  for (auto& [process, calls] : calls_) {
    settle_times(calls, origin_ns);
    sort_calls(calls);
  }

  const std::vector<int64_t> owners = stream_owners();
  std::map<int64_t, Timeline> timelines;
  const auto timeline_of = [&](int64_t process) -> Timeline& {
    if (timelines.size() > kMostProcesses) throw Error("holds over {} processes", kMostProcesses);
    return timelines.try_emplace(process, common).first->second;
  };
  for (auto& [process, calls] : calls_) timeline_of(process).calls = std::move(calls);
  if (!owners.empty() && std::ranges::count(owners, owners.front()) == std::ssize(owners)) {
    timeline_of(owners.front()).work = std::exchange(work_, {});
  }
  for (const DeviceWork& work : work_) timeline_of(owners[work.stream]).work.push_back(work);
  for (const records::Wait& wait : waits_) {
    const int32_t stream = std::max(wait.stream, wait.waiting_stream);
    if (stream != kNoStream) timeline_of(owners[stream]).waits.push_back(wait);
  }

  std::vector<Timeline> finished;
  for (auto& [process, timeline] : timelines) {
    Renumbering name;
    Renumbering stream;
    for (HostCall& call : timeline.calls) call.name = name(call.name, names_, timeline.names);
    for (DeviceWork& work : timeline.work) {
      work.name = name(work.name, names_, timeline.names);
      work.stream = stream(work.stream, streams_, timeline.streams);
    }
    for (records::Wait& wait : timeline.waits) {
      wait.stream = stream(wait.stream, streams_, timeline.streams);
      wait.waiting_stream = stream(wait.waiting_stream, streams_, timeline.streams);
    }
    if (process != 0) timeline.process = process;
    if (!timeline.work.empty() || !timeline.calls.empty()) finished.push_back(std::move(timeline));
  }
  return finished;
}

Range time_range(double start_ns, double duration_ns) {
  constexpr auto kMost = static_cast<double>(kLatest) / 2;
  const bool is_sane = std::abs(start_ns) < kMost && duration_ns >= 0 && duration_ns < kMost;
  if (!is_sane) return {1, 0};
  const int64_t start = std::llround(start_ns);
  return {start, start + std::llround(duration_ns)};
}

records::WorkKind kind_by_name(std::string_view name) {
  using enum records::WorkKind;
  const auto has = [&](auto... words) { return (contains(name, words) || ...); };
  const auto starts = [&](auto... words) { return (name.starts_with(words) || ...); };
  if (starts("Memset", "[CUDA memset", "FillBuffer")) return kFill;
  if (!starts("Memcpy", "[CUDA memcpy", "[CUDA Unified Memory Memcpy", "CopyHostTo",
              "CopyDeviceTo"))
    return kKernel;
  if (has("HtoD", "HtoA", "HostToDevice")) return kUpload;
  return has("DtoH", "AtoH", "DeviceToHost", "HtoH") ? kDownload : kDeviceCopy;
}

}  // namespace flatout::evidence
