#include "report/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "core/units.h"

namespace flatout::report {

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (shown_ != start_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double done) {
  constexpr std::chrono::milliseconds kInterval{200};
  constexpr int kWidth = 30;
  if (!is_terminal_ || Clock::now() - shown_ < kInterval) return;
  shown_ = Clock::now();
  // The first rows come late, after the weights are packed and every layer has filled.
  const double elapsed = std::chrono::duration<double>(shown_ - start_).count();
  const bool can_estimate = done >= 0.03 || (done > 0 && elapsed > 5);
  const std::string left =
      can_estimate ? format_seconds(elapsed * (1 - done) / done) + " left" : "";
  const std::string bar(static_cast<size_t>(done * kWidth), '#');
  std::fputs(fmt::format("\r[{:<{}}] {:3.0f}%  {}\033[K", bar, kWidth, std::floor(100 * done), left)
                 .c_str(),
             stderr);
}

}  // namespace flatout::report
