#pragma once

#include <span>

#include "core/levels.h"
#include "core/range.h"
#include "core/tensor.h"

namespace flatout {

// Where a run of pixels lies in an engine's memory: channel c of pixel i is
// channels[c][i * stride].
struct Samples {
  std::span<float* const> channels;
  int64_t stride = 1;
};

// How an image's stored rows, whose bands lie side by side, stand for an engine's channels. An
// engine across a bus moves those rows, which are smaller, and converts them itself.
struct Coding {
  struct Link {
    int64_t from = 0;
    float gain = 1;
    float offset = 0;
  };
  ElementType type = ElementType::kFloat32;
  int64_t bands = 0;
  int64_t columns = 0;
  // Of a source, the band behind each channel. Of a sink, the channel behind each band.
  std::vector<Link> links;
};

// An image that arrives from the top. Positions outside it give the nearest pixel inside.
class PixelSource {
 public:
  virtual ~PixelSource() = default;
  // Blocks until the rows above `row_end` can be read. Throws if they never will be.
  virtual void await(int64_t row_end) = 0;
  // Lets those rows be made ready meanwhile.
  virtual void expect(int64_t /*row_end*/) {}
  // Thread-safe.
  virtual void read(int64_t y, Range columns, Samples to) const = 0;
  // The rows above `y` won't be read again until rewind().
  virtual void release_above(int64_t /*y*/) {}
  virtual void rewind() {}

  // If it has one, coded_row() may be used in place of read().
  virtual std::optional<Coding> coding() const { return std::nullopt; }
  virtual const std::byte* coded_row(int64_t /*y*/) const { return nullptr; }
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

  // If it has one, the other two may be used in place of write().
  virtual std::optional<Coding> coding() const { return std::nullopt; }
  virtual std::byte* coded_row(int64_t /*y*/) { return nullptr; }
  virtual void add_losses(const Losses& /*losses*/) {}
};

}  // namespace flatout
