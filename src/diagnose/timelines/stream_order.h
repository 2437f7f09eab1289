#pragma once

#include <span>

#include "records/timeline.h"

namespace flatout::diagnose {

// CUDA's rules for what waits for what: the order within a stream, events between streams, and the
// legacy default stream's hold on the blocking ones. Answers one question at a time.
class StreamOrder {
 public:
  // `default_streams` are those that the calls show to be; a trace may not say.
  StreamOrder(const records::Timeline& timeline, const std::vector<int32_t>& default_streams);

  // Tell it of all work that started before the question's time, in order.
  void note_started(const records::DeviceWork& work);

  void forget();
  // The question waits for what `stream` was given before the call `until`.
  void require(int32_t stream, int64_t until);
  // Whether it therefore waits for `work`, and if so, then also for what that waits for. Ask of
  // later work first.
  bool reaches(const records::DeviceWork& work);

 private:
  struct State {
    bool is_default = false;
    int32_t default_stream = records::kNoStream;  // If this is a blocking stream.
    std::vector<const records::Wait*> waits;
    std::vector<int32_t> held_waiters;  // Of a default stream: the blocking ones that have waits.
    std::vector<int64_t> barriers;      // Of a default stream: its waits and events.
    int64_t last_started = records::kNoCorrelation;
    int64_t until = INT64_MIN;
    int64_t blocking_until = INT64_MIN;  // Of a default stream: for all that it holds.
  };

  void link_blocking_streams(const records::Timeline& timeline);

  std::vector<State> streams_;
  std::vector<int32_t> touched_;
};

}  // namespace flatout::diagnose
