#include "diagnose/timelines/blocking.h"

#include <ranges>

#include "core/units.h"
#include "diagnose/timelines/coverage.h"
#include "diagnose/timelines/stream_order.h"

namespace flatout::diagnose {
namespace {

using records::DeviceWork;
using records::HostCall;
using records::kNoStream;
using records::Timeline;
using Works = std::vector<const DeviceWork*>;

bool uses_default_stream(std::string_view name) {
  return std::ranges::none_of(std::array{"Async", "_ptds", "WithStream", "call"},
                              [&](const char* word) { return contains(name, word); });
}

// With their own copies.
std::vector<BlockingCall> find_calls(const Timeline& timeline) {
  std::vector<CallRole> roles(timeline.names.size());
  std::ranges::transform(timeline.names, roles.begin(), role_of);
  std::vector<bool> is_unnamed(roles.size());
  for (size_t i = 0; i < roles.size(); ++i) is_unnamed[i] = contains(timeline.names[i], " call ");

  std::vector<BlockingCall> calls;
  for (const HostCall& call : timeline.calls) {
    if (roles[call.name] != CallRole::kOther || is_unnamed[call.name])
      calls.push_back({.call = &call, .role = roles[call.name], .window = call.time});
  }
  const auto correlation_of = [](const BlockingCall& blocking) {
    return blocking.call->correlation;
  };
  for (const DeviceWork& work : timeline.work) {
    const auto owner = std::ranges::lower_bound(calls, work.correlation, {}, correlation_of);
    if (work.correlation < 0 || owner == calls.end() || correlation_of(*owner) != work.correlation)
      continue;
    if (is_copy(work.kind)) owner->role = CallRole::kCopy;
    if (owner->role != CallRole::kCopy) continue;
    if (owner->copy == nullptr) owner->copy = &work;
    owner->window.end = std::min(owner->window.end, work.time.begin);
    owner->copy_ns = std::min(owner->call->time.size(),
                              owner->copy_ns + work.time.within(owner->call->time).size());
    owner->bytes += std::clamp<int64_t>(work.bytes, 0, INT64_MAX - owner->bytes);
  }
  std::erase_if(calls, [](const BlockingCall& call) { return call.role == CallRole::kOther; });
  std::ranges::stable_sort(calls, {},
                           [](const BlockingCall& call) { return call.call->time.begin; });
  return calls;
}

std::vector<int32_t> default_streams(const Timeline& timeline,
                                     const std::vector<BlockingCall>& calls) {
  std::vector<int32_t> streams;
  for (const BlockingCall& call : calls) {
    if (call.copy != nullptr && uses_default_stream(timeline.names[call.call->name]))
      streams.push_back(call.copy->stream);
  }
  return streams;
}

class Splitter {
 public:
  Splitter(const Timeline& timeline, const std::vector<BlockingCall>& calls)
      : timeline_(timeline), order_(timeline, default_streams(timeline, calls)) {}

  void split(BlockingCall& call) {
    gather(call.window);
    order_.forget();
    const auto wait = std::ranges::lower_bound(timeline_.waits, call.call->correlation, {},
                                               &records::Wait::correlation);
    const bool is_told = wait != timeline_.waits.end() &&
                         wait->correlation == call.call->correlation && wait->stream != kNoStream;
    if (call.copy != nullptr) order_.require(call.copy->stream, call.call->correlation);
    if (is_told) order_.require(wait->stream, wait->until);
    const bool has_target = call.copy != nullptr || is_told;
    if (!has_target && call.role == CallRole::kCopy &&
        contains(timeline_.names[call.call->name], "Async"))
      return;

    const Coverage waiting = choose(call, has_target);
    // A copy that returned while earlier work ran on was only queued behind it.
    if (std::ranges::any_of(call.waited_for,
                            [&](const DeviceWork* work) { return outlasts(*work, call); }) &&
        call.role == CallRole::kCopy) {
      call.waited_for.clear();
      return;
    }
    call.waiting_ns = waiting.size();
  }

 private:
  // The clocks of host and device differ a little.
  static bool outlasts(const DeviceWork& work, const BlockingCall& call) {
    return work.time.end - call.call->time.end > call.call->time.size() / 20;
  }

  // The work that runs during `window`, by start. Windows come in the order of their starts.
  void gather(Range window) {
    for (; started_ < timeline_.work.size() && timeline_.work[started_].time.begin < window.begin;
         ++started_) {
      running_.push_back(&timeline_.work[started_]);
      order_.note_started(timeline_.work[started_]);
    }
    std::erase_if(running_, [&](const DeviceWork* work) { return work->time.end <= window.begin; });
    during_ = window.empty() ? Works() : running_;
    for (size_t i = started_;
         i < timeline_.work.size() && timeline_.work[i].time.begin < window.end; ++i)
      during_.push_back(&timeline_.work[i]);
  }

  Coverage choose(BlockingCall& call, bool has_target) {
    call.waited_for.clear();
    for (const DeviceWork* work : during_ | std::views::reverse) {
      const bool is_ahead = call.copy != nullptr && work->stream == call.copy->stream;
      const bool is_done = !outlasts(*work, call);
      const bool is_sure = work->correlation >= 0 &&
                           timeline_.streams[work->stream].kind != records::Stream::Kind::kUnknown;
      // Without a target, it waited for whatever came before it and ended within it.
      const bool is_waited_for = has_target
                                     ? is_ahead || ((is_sure || is_done) && order_.reaches(*work))
                                     : is_done && work->correlation < call.call->correlation;
      if (is_ahead) order_.reaches(*work);
      if (is_waited_for) call.waited_for.push_back(work);
    }
    Coverage waiting;
    for (const DeviceWork* work : call.waited_for | std::views::reverse)
      waiting.add(work->time.within(call.window));
    return waiting;
  }

  const Timeline& timeline_;
  StreamOrder order_;

  size_t started_ = 0;
  Works running_;
  Works during_;
};

}  // namespace

CallRole role_of(std::string_view call_name) {
  if (contains(call_name, "Memcpy") && !contains(call_name, "Graph")) return CallRole::kCopy;
  if (contains(call_name, "Synchronize")) return CallRole::kSynchronise;
  const bool frees = contains(call_name, "Free") && !contains(call_name, "Async");
  return frees ? CallRole::kFree : CallRole::kOther;
}

bool hides_events(const Timeline& timeline) {
  const auto is_wait = [](const std::string& name) { return contains(name, "StreamWaitEvent"); };
  return std::ranges::any_of(timeline.names, is_wait) &&
         std::ranges::none_of(timeline.waits, [](const records::Wait& wait) {
           return wait.waiting_stream != kNoStream && wait.stream != kNoStream;
         });
}

void each_blocking_call(const Timeline& timeline,
                        const std::function<void(const BlockingCall&)>& take) {
  const std::vector<BlockingCall> calls = find_calls(timeline);
  Splitter splitter(timeline, calls);
  for (BlockingCall call : calls) {
    splitter.split(call);
    take(call);
  }
}

}  // namespace flatout::diagnose
