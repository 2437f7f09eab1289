#pragma once

#include <deque>

#include "stream/cuda/handles.h"

namespace flatout::stream::cuda {

// Times queued work on the device's own clock.
class Stopwatch {
 public:
  // Queues `work`. Its time is added to `*seconds` by settle(), unless that is null.
  template <class Work>
  void time(const Stream& stream, double* seconds, const Work& work) {
    if (seconds == nullptr) return work();
    Lap& lap = laps_.emplace_back();
    lap.seconds = seconds;
    lap.start.record(stream);
    work();
    lap.end.record(stream);
  }

  void settle() {
    for (const Lap& lap : std::exchange(laps_, {})) {
      float milliseconds = 0;
      lap.end.await();
      check(cudaEventElapsedTime(&milliseconds, lap.start, lap.end), "read its clock");
      *lap.seconds += milliseconds / 1e3;
    }
  }
  void discard() { laps_.clear(); }

 private:
  struct Lap {
    Event start{cudaEventDefault};
    Event end{cudaEventDefault};
    double* seconds = nullptr;
  };
  std::deque<Lap> laps_;
};

}  // namespace flatout::stream::cuda
