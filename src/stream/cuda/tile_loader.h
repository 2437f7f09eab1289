#pragma once

#include "stream/cuda/bodies.h"
#include "stream/cuda/tile_shape.h"

namespace flatout::stream::cuda {

// Walks the chunks of a thread block's tiles, for `kThreads` threads that copy them together.
template <class Element, class Tile, int kThreads>
class TileLoader {
 public:
  __device__ TileLoader(const Convolve& task, const Tiles<Tile>& tiles)
      : task_(task), tiles_(tiles) {}

  __device__ bool has_more() const { return tile_ < tiles_.count; }

  // Starts this thread's share of the chunk's pixels.
  __device__ void fetch_pixels(uint4* planes) const {
    const Convolve::Source& source = task_.sources[source_];
    const int half = lane() % 2;
    const int shift = source.is_doubled ? 1 : 0;
    const int top = corner_.y - static_cast<int>(task_.padding[kY]);
    const int left = corner_.x - static_cast<int>(task_.padding[kX]);
    const auto is_inside = [](int at, Range range) {
      return static_cast<unsigned>(at - static_cast<int>(range.begin)) <
             static_cast<unsigned>(range.size());
    };
    const auto width = static_cast<unsigned>(source.view.width);
    const unsigned origin = static_cast<unsigned>(source.view.origin[kY]) * width +
                            static_cast<unsigned>(source.view.origin[kX]);
    const int units = source_units();
    const uint4* first = static_cast<const uint4*>(source.view.data) + unit_ + half;
#pragma unroll
    for (int start = 0; start < Tile::kInputPixels; start += kThreads / 2) {
      const unsigned pixel = start + thread_index() % kThreads / 2;
      if (pixel >= Tile::kInputPixels) break;
      const int y = top + static_cast<int>(pixel / Tile::kInputColumns);
      const int x = left + static_cast<int>(pixel % Tile::kInputColumns);
      // Without branches.
      // NOLINTBEGIN(clang-diagnostic-bitwise-instead-of-logical)
      const bool reads =
          is_inside(y, task_.valid[kY]) & is_inside(x, task_.valid[kX]) & (unit_ + half < units);
      // NOLINTEND(clang-diagnostic-bitwise-instead-of-logical)
      const unsigned index = (y >> shift) * width + (x >> shift) - origin;
      start_copy(planes + half * Tile::kPlane + pixel,
                 first + uint64_t{index} * static_cast<unsigned>(units), reads);
    }
  }

  // The chunk's part of `all`, for one of the tile's groups.
  __device__ const uint4* weights(const void* all, int group) const {
    const int slab = std::min(corner_.group + group, task_.groups - 1) * task_.chunks + chunk_;
    return static_cast<const uint4*>(all) + int64_t{slab} * Tile::kGroupWeights;
  }

  __device__ void advance() {
    unit_ += 2;
    if (unit_ >= source_units()) {
      unit_ = 0;
      ++source_;
    }
    if (++chunk_ < task_.chunks) return;
    chunk_ = source_ = 0;
    tile_ += block_count();
    corner_ = tiles_.corner_of(tile_);
  }

 private:
  __device__ int source_units() const {
    return static_cast<int>(task_.sources[source_].view.packs * sizeof(Pack<Element>) / 16);
  }

  const Convolve& task_;
  const Tiles<Tile>& tiles_;
  int tile_ = block_index();
  Corner corner_ = tiles_.corner_of(tile_);
  int chunk_ = 0;
  int source_ = 0;
  int unit_ = 0;
};

}  // namespace flatout::stream::cuda
