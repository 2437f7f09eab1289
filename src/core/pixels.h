#pragma once

#include <span>

#include "core/range.h"

namespace flatout {

// Where a run of pixels lies in an engine's memory: channel c of pixel i is channels[c][i *
// stride].
struct Samples {
  std::span<float* const> channels;
  int64_t stride = 1;
};

// An image that arrives from the top. Positions outside it give the nearest pixel inside.
class PixelSource {
 public:
  virtual ~PixelSource() = default;
  // Blocks until the rows above `row_end` can be read. Throws if they never will be.
  virtual void await(int64_t row_end) = 0;
  // Thread-safe.
  virtual void read(int64_t y, Range columns, Samples to) const = 0;
  // The rows above `y` won't be read again until rewind().
  virtual void release_above(int64_t /*y*/) {}
  virtual void rewind() {}
};

// An image that leaves from the top.
class PixelSink {
 public:
  virtual ~PixelSink() = default;
  // Blocks until the rows above `row_end` can be written. Throws if they never will be.
  virtual void await(int64_t row_end) = 0;
  // Thread-safe for distinct pixels.
  virtual void write(int64_t y, Range columns, Samples from) = 0;
  // Says that `area` is written. Areas come left to right, then top to bottom.
  virtual void finished(Rect area) = 0;
};

}  // namespace flatout
