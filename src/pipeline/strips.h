#pragma once

#include <vector>

#include "core/units.h"

namespace flatout::pipeline {

// A moving window of an image's rows, in the file's own depth, held as strips that are reused.
// Not thread-safe, except that row() may be called at any time for a row that is held.
class Strips {
 public:
  // How many strips a codec may be ahead of or behind the engine.
  static constexpr int64_t kSlack = 3;

  Strips(int64_t height, int64_t row_bytes)
      : height_(height),
        row_bytes_(row_bytes),
        rows_each_(std::min(height_, std::max<int64_t>(8, kMegabyte / 4 / row_bytes_))),
        strips_(ceil_div(height_, rows_each_)) {}

  // The memory beyond the rows that the engine needs: the slack, and part of a strip at each end.
  double spare_bytes() const { return static_cast<double>((kSlack + 2) * rows_each_ * row_bytes_); }
  int64_t slack_rows() const { return kSlack * rows_each_; }
  Range held() const { return held_; }

  std::byte* row(int64_t y) { return &strips_[y / rows_each_][offset_of(y)]; }
  const std::byte* row(int64_t y) const { return &strips_[y / rows_each_][offset_of(y)]; }

  // Adds the next strip, and returns its rows.
  Range extend() {
    const Range rows{held_.end, std::min(held_.end + rows_each_, height_)};
    if (unused_.empty()) unused_.emplace_back(rows_each_ * row_bytes_);
    strips_[rows.begin / rows_each_] = std::move(unused_.back());
    unused_.pop_back();
    held_.end = rows.end;
    return rows;
  }

  // Lets go of the strips that lie wholly above row `y`.
  void release_above(int64_t y) {
    for (; held_.begin + rows_each_ <= std::min(y, held_.end); held_.begin += rows_each_) {
      unused_.push_back(std::move(strips_[held_.begin / rows_each_]));
    }
  }

 private:
  int64_t offset_of(int64_t y) const { return y % rows_each_ * row_bytes_; }

  int64_t height_;
  int64_t row_bytes_;
  int64_t rows_each_;
  std::vector<std::vector<std::byte>> strips_;
  std::vector<std::vector<std::byte>> unused_;
  Range held_;
};

}  // namespace flatout::pipeline
