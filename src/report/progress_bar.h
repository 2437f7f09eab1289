#pragma once

#include <chrono>

namespace flatout::report {

// One line with the time left on standard error, if that is a terminal. Erased at the end.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // `done` runs from 0 to 1. Cheap to call often.
  void show(double done);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace flatout::report
