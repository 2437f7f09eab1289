#pragma once

#include "core/spill.h"
#include "core/units.h"

namespace flatout::image {

// Takes an image's rows as they are stored, and gives them upright. In between they wait in memory
// if they are few, and else on the disk.
class Turner {
 public:
  static constexpr int64_t kMostHeldBytes = 16 * kMegabyte;
  static constexpr int64_t kStripRows = 64;

  // `orientation` is EXIF's, from 2 to 8.
  Turner(Size stored, int64_t pixel_bytes, int orientation);

  // Each strip of kStripRows, before any of the upright rows. Throws Error.
  void put(Range rows, const std::byte* from, int64_t row_stride);
  void read(Rect area, std::byte* to) const;

 private:
  // Where stored rows end up, along the axis that they then count.
  Range place_of(Range rows) const;

  Size stored_;
  int64_t pixel_bytes_;
  bool transposes_;
  PerAxis<bool> reverses_;  // The stored axes.
  Spill spill_;             // Each strip upright, in the order of their places.
};

}  // namespace flatout::image
