#pragma once

#include <optional>
#include <span>

#include "core/range.h"

namespace flatout::engines::shared {

inline double pixels_of(Rect area) { return Shape{1, {area[kY].size(), area[kX].size()}}.pixels(); }

// How fast one target works. Work is in pixels, with those that cutting a piece out adds.
struct Pace {
  int64_t overlap_px = 0;  // Along each axis.
  double work_per_second = 0;
  double timed_work = 0;  // That the rate is from.
  int pieces = 0;
  double busy_until = 0;
  bool is_resting = false;  // Until the next band.

  double work_of(Rect piece) const {
    return Shape{1, {piece[kY].size() + overlap_px, piece[kX].size() + overlap_px}}.pixels();
  }
  void record(Rect piece, double seconds);
};

// Cuts a band into few pieces, as each cut is paid for in overlap: large ones as tall as the band,
// and small ones from the top of a strip at its right. It holds no clock and no lock.
class Dealer {
 public:
  static constexpr int64_t kLeastSide = 128;

  explicit Dealer(Rect band);

  // Of about so much work; none if nothing is left.
  std::optional<Rect> take(const Pace& pace, double work);
  // Most of what `pace`, one of `team`, can do before all would be done. None, and it rests, if it
  // would keep the others waiting.
  std::optional<Rect> take_share(Pace& pace, std::span<Pace* const> team, double now);
  // INT64_MAX if nothing is left.
  int64_t first_row_left() const;

 private:
  int64_t strip_width_;
  Rect main_;
  Rect strip_{};
};

}  // namespace flatout::engines::shared
