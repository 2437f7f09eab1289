#include "report/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "core/units.h"
#include "report/text.h"

namespace flatout::report {

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (shown_ != start_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double done) {
  constexpr std::chrono::milliseconds kInterval{200};
  if (!is_terminal_ || Clock::now() - shown_ < kInterval) return;
  // The first rows come late, after the weights are packed and every layer has filled.
  const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  const bool can_estimate = done >= 0.03 || (done > 0 && elapsed > 5);
  draw(done, can_estimate ? format_seconds(elapsed * (1 - done) / done) + " left" : "");
}

void ProgressBar::show(std::string_view doing, double done) {
  if (is_terminal_) draw(std::clamp(done, 0.0, 1.0), printable(doing.substr(0, 40)));
}

void ProgressBar::draw(double done, std::string_view remark) {
  constexpr int kWidth = 30;
  shown_ = Clock::now();
  const std::string bar(static_cast<size_t>(done * kWidth), '#');
  std::fputs(
      fmt::format("\r[{:<{}}] {:3.0f}%  {}\033[K", bar, kWidth, std::floor(100 * done), remark)
          .c_str(),
      stderr);
}

}  // namespace flatout::report
