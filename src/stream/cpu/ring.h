#pragma once

#include <vector>

#include "core/range.h"

namespace flatout::stream::cpu {

// The latest rows of one stage: [row][plane][column][lane], where a plane is a vector of channels.
// Every kernel thus walks consecutive vectors, and concatenation is a longer list of planes.
struct Ring {
  float* data = nullptr;
  Range columns;
  int64_t rows = 0;
  int64_t planes = 0;
  int64_t lanes = 0;

  // An odd number of vectors, so that planes and rows don't fall in the same cache sets.
  int64_t plane_stride() const { return (columns.size() | 1) * lanes; }
  int64_t floats() const { return rows * planes * plane_stride(); }
  float* at(int64_t y, int64_t plane, int64_t x) const {
    // Division in 32 bits is the quicker.
    const int64_t row = static_cast<uint32_t>(y) % static_cast<uint32_t>(rows);
    return data + (row * planes + plane) * plane_stride() + (x - columns.begin) * lanes;
  }
};

using Rings = std::vector<Ring>;  // One for each stage.

}  // namespace flatout::stream::cpu
