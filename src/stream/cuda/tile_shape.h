#pragma once

#include "stream/cuda/tensor_cores.h"
#include "stream/cuda/warp_instructions.h"

// How our own convolution is shared among thread blocks, and among the warps of each.
namespace flatout::stream::cuda {

inline constexpr int kWarpColumns = 16;

struct Corner {
  int y, x, group;
};

// A warp makes some rows of 16 pixels, for some of the tile's groups. Shared memory holds a few
// chunks of the tile, and is counted in units of 16 bytes.
template <int kSideOf, int kRowsOf, int kDown, int kAcross, int kGroupsOf, int kGroupsOfWarp>
struct TileShape {
  static constexpr int kSide = kSideOf;
  static constexpr int kWarpRows = kRowsOf;
  static constexpr int kGroups = kGroupsOf;
  static constexpr int kGroupsEach = kGroupsOfWarp;
  static constexpr int kWarpsDeep = kGroups / kGroupsEach;
  static constexpr int kWarps = kDown * kAcross * kWarpsDeep;
  static constexpr int kRows = kDown * kWarpRows;
  static constexpr int kColumns = kAcross * kWarpColumns;

  static constexpr int kInputColumns = kColumns + kSide - 1;
  static constexpr int kInputPixels = (kRows + kSide - 1) * kInputColumns;
  // Each half of a chunk has a plane, and the two start in different banks.
  static constexpr int kPlane = (kInputPixels + 3) / 8 * 8 + 4;
  static constexpr int kMatrixWeights = kSide * kSide * kTapWeights;
  static constexpr int kGroupWeights = kMatrices * kMatrixWeights;

  // Where this thread's warp starts in the tile.
  __device__ static Corner warp_corner() {
    const unsigned warp = thread_index() / kLanes;
    return {static_cast<int>(warp / kWarpsDeep / kAcross) * kWarpRows,
            static_cast<int>(warp / kWarpsDeep % kAcross) * kWarpColumns,
            static_cast<int>(warp % kWarpsDeep) * kGroupsEach};
  }
  // What this thread names to load its warp's first row of inputs.
  __device__ static const uint4* first_input(const uint4* chunk) {
    const Corner corner = warp_corner();
    const int pixel = corner.y * kInputColumns + corner.x + lane() % 16;
    return chunk + (lane() / 16 * kPlane + pixel);
  }
};

// The tiles of one launch. Those that share their inputs come one after the other.
template <class Tile>
struct Tiles {
  Tiles(const Convolve& task, Rect area)
      : top(static_cast<int>(area[kY].begin)),
        left(static_cast<int>(area[kX].begin)),
        bottom(static_cast<int>(area[kY].end)),
        right(static_cast<int>(area[kX].end)),
        across(static_cast<int>(ceil_div(area[kX].size(), Tile::kColumns))),
        deep(static_cast<int>(ceil_div(task.groups, Tile::kGroups))),
        count(static_cast<int>(ceil_div(area[kY].size(), Tile::kRows)) * across * deep) {}

  __device__ Corner corner_of(unsigned tile) const {
    const unsigned place = tile / deep;
    return {top + static_cast<int>(place / across) * Tile::kRows,
            left + static_cast<int>(place % across) * Tile::kColumns,
            static_cast<int>(tile % deep) * Tile::kGroups};
  }

  int top, left, bottom, right;
  int across, deep, count;
};

}  // namespace flatout::stream::cuda
