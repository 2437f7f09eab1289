#pragma once

#include <algorithm>
#include <chrono>

namespace flatout {

// Seconds on a clock that never jumps, and that all processes of the machine share.
inline double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Work>
double seconds_taken(const Work& work) {
  const double start = now_seconds();
  work();
  return now_seconds() - start;
}

// Of a few tries.
template <class Work>
double least_seconds(const Work& work) {
  double least = seconds_taken(work);
  for (int attempt = 0; attempt < 6; ++attempt) least = std::min(least, seconds_taken(work));
  return least;
}

}  // namespace flatout
