#pragma once

#include <span>

#include "core/range.h"

namespace flatout::diagnose {

// The times at which at least one of several things was going on.
class Coverage {
 public:
  // In the order of their beginnings.
  void add(Range time) {
    if (time.empty()) return;
    if (pieces_.empty() || time.begin > pieces_.back().end) {
      before_.push_back(size());
      pieces_.push_back(time);
    }
    pieces_.back().end = std::max(pieces_.back().end, time.end);
  }

  static Coverage of(std::vector<Range> times) {
    std::ranges::sort(times, {}, &Range::begin);
    Coverage coverage;
    for (const Range time : times) coverage.add(time);
    return coverage;
  }

  // Those that reach into `window`, whole.
  std::span<const Range> pieces_in(Range window) const {
    const auto first = std::ranges::upper_bound(pieces_, window.begin, {}, &Range::end);
    return {first, std::ranges::lower_bound(first, pieces_.end(), window.end, {}, &Range::begin)};
  }
  Range hull() const {
    return pieces_.empty() ? Range{} : Range{pieces_.front().begin, pieces_.back().end};
  }
  int64_t size() const { return pieces_.empty() ? 0 : before_.back() + pieces_.back().size(); }
  int64_t size_in(Range window) const {
    return window.empty() ? 0 : size_until(window.end) - size_until(window.begin);
  }

 private:
  int64_t size_until(int64_t time) const {
    const size_t begun =
        std::ranges::upper_bound(pieces_, time, {}, &Range::begin) - pieces_.begin();
    if (begun == 0) return 0;
    return before_[begun - 1] + std::min(time, pieces_[begun - 1].end) - pieces_[begun - 1].begin;
  }

  std::vector<Range> pieces_;
  std::vector<int64_t> before_;  // The size of all earlier pieces.
};

}  // namespace flatout::diagnose
