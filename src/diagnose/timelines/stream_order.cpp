#include "diagnose/timelines/stream_order.h"

#include "diagnose/timelines/coverage.h"

namespace flatout::diagnose {

using records::DeviceWork;
using records::kNoStream;
using StreamKind = records::Stream::Kind;

// Bounds each question: a stream that only passes events on never shows which waits are over.
constexpr size_t kMostWaits = 64;

StreamOrder::StreamOrder(const records::Timeline& timeline,
                         const std::vector<int32_t>& default_streams)
    : streams_(timeline.streams.size()) {
  for (size_t i = 0; i < streams_.size(); ++i)
    streams_[i].is_default = timeline.streams[i].kind == StreamKind::kDefault;
  for (const int32_t stream : default_streams)
    streams_[stream].is_default |= timeline.streams[stream].kind == StreamKind::kUnknown;
  for (const records::Wait& wait : timeline.waits) {
    if (wait.waiting_stream == kNoStream) continue;
    State& state = streams_[wait.waiting_stream];
    if (wait.stream != kNoStream) state.waits.push_back(&wait);
    if (state.is_default) state.barriers.push_back(wait.correlation);
  }
  link_blocking_streams(timeline);
}

// A stream of unknown kind is non-blocking if it ever ran beside the default one.
void StreamOrder::link_blocking_streams(const records::Timeline& timeline) {
  constexpr int64_t kClockErrorNs = 2000;
  std::map<std::pair<int64_t, int64_t>, int32_t> defaults;
  for (int32_t i = 0; i < std::ssize(streams_); ++i) {
    if (streams_[i].is_default)
      defaults[{timeline.streams[i].device, timeline.streams[i].context}] = i;
  }
  for (size_t i = 0; i < streams_.size(); ++i) {
    const records::Stream& stream = timeline.streams[i];
    const auto own = defaults.find({stream.device, stream.context});
    if (own != defaults.end() && !streams_[i].is_default && stream.kind != StreamKind::kNonBlocking)
      streams_[i].default_stream = own->second;
  }
  std::map<int32_t, Coverage> default_busy;
  for (const DeviceWork& work : timeline.work) {
    if (streams_[work.stream].is_default) default_busy[work.stream].add(work.time);
  }
  for (const DeviceWork& work : timeline.work) {
    int32_t& default_stream = streams_[work.stream].default_stream;
    if (default_stream != kNoStream && timeline.streams[work.stream].kind == StreamKind::kUnknown &&
        default_busy[default_stream].size_in(work.time) > kClockErrorNs)
      default_stream = kNoStream;
  }
  for (int32_t i = 0; i < std::ssize(streams_); ++i) {
    if (streams_[i].default_stream == kNoStream || streams_[i].waits.empty()) continue;
    std::vector<int32_t>& waiters = streams_[streams_[i].default_stream].held_waiters;
    if (waiters.size() < kMostWaits) waiters.push_back(i);
  }
}

void StreamOrder::note_started(const DeviceWork& work) {
  int64_t& last = streams_[work.stream].last_started;
  last = std::max(last, work.correlation);
}

void StreamOrder::forget() {
  for (const int32_t stream : touched_)
    streams_[stream].until = streams_[stream].blocking_until = INT64_MIN;
  touched_.clear();
}

void StreamOrder::require(int32_t stream, int64_t until) {
  std::vector<std::pair<int32_t, int64_t>> open{{stream, until}};
  const auto extend = [&](int32_t index, int64_t limit) {
    State& state = streams_[index];
    if (limit <= state.until) return;
    touched_.push_back(index);
    const int64_t settled = std::max(state.until, state.last_started);
    state.until = limit;
    const auto end = std::ranges::lower_bound(state.waits, limit, {}, &records::Wait::correlation);
    const std::span pending(std::ranges::lower_bound(state.waits.begin(), end, settled, {},
                                                     &records::Wait::correlation),
                            end);
    for (const records::Wait* wait : pending.last(std::min(kMostWaits, pending.size())))
      open.emplace_back(wait->stream, wait->until);
  };
  while (!open.empty()) {
    const auto [index, limit] = open.back();
    open.pop_back();
    State& state = streams_[index];
    extend(index, limit);
    touched_.push_back(index);
    if (state.is_default) state.blocking_until = std::max(state.blocking_until, limit);
    for (const int32_t waiter : state.held_waiters) extend(waiter, limit);
    if (state.default_stream == kNoStream) continue;
    extend(state.default_stream, limit);
    const std::vector<int64_t>& barriers = streams_[state.default_stream].barriers;
    const auto barrier = std::ranges::lower_bound(barriers, limit);
    if (barrier != barriers.begin()) open.emplace_back(state.default_stream, *std::prev(barrier));
  }
}

bool StreamOrder::reaches(const DeviceWork& work) {
  const State& state = streams_[work.stream];
  const bool is_in_order = work.correlation < state.until;
  const bool is_held = state.default_stream != kNoStream &&
                       work.correlation < streams_[state.default_stream].blocking_until;
  if (!is_in_order && !is_held) return false;
  if (!is_in_order || (state.is_default && work.correlation > state.blocking_until))
    require(work.stream, work.correlation);
  return true;
}

}  // namespace flatout::diagnose
