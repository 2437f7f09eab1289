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

  // With `whole`, which has all the rows, the strips are parts of that.
  Strips(int64_t height, int64_t row_bytes, std::byte* whole = nullptr)
      : whole_(whole),
        height_(height),
        row_bytes_(row_bytes),
        rows_each_(std::min(height_, std::max<int64_t>(8, kMegabyte / 4 / row_bytes_))),
        strips_(ceil_div(height_, rows_each_)) {}

  // The memory beyond the rows that the engine needs: the slack, and part of a strip at each end.
  double spare_bytes() const { return static_cast<double>((kSlack + 2) * rows_each_ * row_bytes_); }
  int64_t slack_rows() const { return kSlack * rows_each_; }
  Range held() const { return held_; }

  bool is_whole() const { return whole_ != nullptr; }

  std::byte* row(int64_t y) const { return strips_[y / rows_each_] + y % rows_each_ * row_bytes_; }

  // Adds the next strip, and returns its rows.
  Range extend() {
    const Range rows{held_.end, std::min(held_.end + rows_each_, height_)};
    if (is_whole()) unused_.assign(1, whole_ + rows.begin * row_bytes_);
    if (unused_.empty()) unused_.push_back(own_.emplace_back(rows_each_ * row_bytes_).data());
    strips_[rows.begin / rows_each_] = unused_.back();
    unused_.pop_back();
    held_.end = rows.end;
    return rows;
  }

  // Lets go of the strips that lie wholly above row `y`.
  void release_above(int64_t y) {
    for (; held_.begin + rows_each_ <= std::min(y, held_.end); held_.begin += rows_each_) {
      unused_.push_back(strips_[held_.begin / rows_each_]);
    }
  }

 private:
  std::byte* whole_;
  int64_t height_;
  int64_t row_bytes_;
  int64_t rows_each_;
  std::vector<std::vector<std::byte>> own_;
  std::vector<std::byte*> strips_;
  std::vector<std::byte*> unused_;
  Range held_;
};

}  // namespace flatout::pipeline
