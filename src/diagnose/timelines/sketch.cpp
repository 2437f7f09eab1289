#include "diagnose/timelines/sketch.h"

#include <filesystem>

#include "core/error.h"
#include "core/units.h"
#include "diagnose/timelines/blocking.h"

namespace flatout::diagnose {
namespace {

using records::DeviceWork;
using records::Sketch;
using records::Timeline;
using Kind = Sketch::Kind;
using Works = std::vector<const DeviceWork*>;

constexpr size_t kMostTimelines = 8;
constexpr size_t kMostStreams = 6;
constexpr size_t kMostBars = 12000;
constexpr size_t kLongestName = 80;

// The length that at most `count` of `lengths` pass.
int64_t threshold(std::vector<int64_t> lengths, size_t count) {
  if (lengths.size() <= count) return -1;
  std::ranges::nth_element(lengths, lengths.begin() + static_cast<int64_t>(count), std::greater());
  return lengths[count];
}

Sketch::Lane work_lane(std::string name, const Works& works, const Timeline& timeline,
                       size_t most_bars) {
  std::vector<int64_t> lengths(works.size());
  std::ranges::transform(works, lengths.begin(),
                         [](const DeviceWork* work) { return work->time.size(); });
  const int64_t least = works.size() > most_bars ? threshold(lengths, most_bars / 2) : -1;
  const int64_t cell = 1 + 2 * (works.back()->time.begin - works.front()->time.begin) /
                               static_cast<int64_t>(most_bars);
  std::map<int64_t, std::pair<Range, int64_t>> merged;
  std::vector<Sketch::Bar> single;
  for (const DeviceWork* work : works) {
    if (work->time.size() > least) {
      single.push_back({work->time, is_copy(work->kind) ? Kind::kCopy : Kind::kKernel,
                        timeline.names[work->name].substr(0, kLongestName)});
      continue;
    }
    auto& [time, count] = merged[work->time.begin / cell];
    time = hull(time, work->time);
    ++count;
  }
  Sketch::Lane lane{std::move(name)};
  for (const auto& [index, group] : merged)
    lane.bars.push_back({group.first, Kind::kMany, counted(group.second, "short operation")});
  lane.bars.insert(lane.bars.end(), single.begin(), single.end());
  return lane;
}

Sketch::Lane call_lane(std::string name, const Timeline& timeline, size_t most_calls) {
  std::vector<int64_t> lengths;
  each_blocking_call(timeline, [&](const BlockingCall& blocking) {
    lengths.push_back(blocking.call->time.size());
  });
  const int64_t least = threshold(lengths, most_calls + 1);
  Sketch::Lane lane{std::move(name)};
  each_blocking_call(timeline, [&](const BlockingCall& blocking) {
    const Range time = blocking.call->time;
    if (time.size() < least || lane.bars.size() > 3 * most_calls) return;
    const std::string call = timeline.names[blocking.call->name].substr(0, kLongestName);
    lane.bars.push_back({time, Kind::kCall, call});
    if (blocking.waiting_ns > 0)
      lane.bars.push_back(
          {{blocking.window.end - blocking.waiting_ns, blocking.window.end}, Kind::kWaiting, call});
    if (blocking.copy != nullptr && !blocking.copy->time.within(time).empty())
      lane.bars.push_back({blocking.copy->time.within(time), Kind::kCopying, call});
  });
  return lane;
}

Sketch sketch_of(const Timeline& timeline, size_t most_bars) {
  const std::string who =
      timeline.process != 0
          ? fmt::format("{} {}",
                        timeline.program.empty() ? "process" : timeline.program.substr(0, 20),
                        timeline.process)
          : std::filesystem::path(timeline.file).filename().string().substr(0, 28);
  Sketch sketch{timeline.clock, {call_lane(who + ": host", timeline, most_bars / 6)}};
  std::map<int32_t, size_t> lane_of;
  std::vector<Works> lanes;
  for (const DeviceWork& work : timeline.work) {
    const size_t lane =
        lane_of.try_emplace(work.stream, std::min(lane_of.size(), kMostStreams - 1)).first->second;
    lanes.resize(std::max(lanes.size(), lane + 1));
    lanes[lane].push_back(&work);
  }
  for (size_t i = 0; i < lanes.size(); ++i) {
    const bool is_rest = i + 1 == kMostStreams && lane_of.size() > kMostStreams;
    sketch.lanes.push_back(
        work_lane(is_rest ? who + ": other streams" : fmt::format("{}: stream {}", who, i + 1),
                  lanes[i], timeline, most_bars / lanes.size()));
  }
  return sketch;
}

}  // namespace

std::vector<Sketch> sketches_of(std::span<const Timeline> timelines) {
  std::multimap<size_t, const Timeline*, std::greater<>> by_work;
  for (const Timeline& timeline : timelines) by_work.emplace(timeline.work.size(), &timeline);
  const size_t count = std::min(timelines.size(), kMostTimelines);
  std::vector<Sketch> sketches;
  for (auto next = by_work.begin(); sketches.size() < count; ++next)
    sketches.push_back(sketch_of(*next->second, kMostBars / count));
  return sketches;
}

}  // namespace flatout::diagnose
