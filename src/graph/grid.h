#pragma once

#include "graph/tiling.h"

// Exact tiles that are all of one size, as batches and compiled engines need. Those at the image's
// edges need no halo there, so they keep more; the last ones are moved back inside it.
namespace flatout::graph {

class Grid {
 public:
  // `tile` is the network's input. It is cut down to the nearest size that can be a tile of this
  // image. The tiling must outlive this.
  Grid(const Tiling& tiling, Size tile);

  // Why it can't work, if it can't. Only tile() is then known.
  const std::optional<std::string>& obstacle() const { return obstacle_; }
  Size tile() const { return tile_; }
  Size stride() const { return stride_; }  // What an inner tile keeps, in input pixels.
  Size count() const { return count_; }
  const Shape& output() const { return output_; }  // Of a tile.

  struct Span {
    Range input;               // In the image, which it may reach beyond.
    Range kept;                // In the result.
    int64_t output_start = 0;  // Of the tile's whole output, in the result.
  };
  Span span(Axis axis, int64_t index) const;

 private:
  const Tiling* tiling_;
  Size tile_{};
  Size stride_{};
  Size count_{};
  Size first_kept_{};
  Shape output_;
  std::optional<std::string> obstacle_;
};

// 0 if tiles of that length keep nothing.
int64_t tile_count(const Tiling& tiling, Axis axis, int64_t length);
// The shortest tile for each of ever more tiles along the axis.
std::vector<int64_t> even_tile_lengths(const Tiling& tiling, Axis axis);

}  // namespace flatout::graph
