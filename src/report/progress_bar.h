#pragma once

#include <chrono>
#include <string_view>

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
  // With what is going on, in place of the time left.
  void show(std::string_view doing, double done);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(double done, std::string_view remark);

  bool is_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace flatout::report
