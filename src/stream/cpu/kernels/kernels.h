#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "stream/moments.h"

// The vector code. A pixel here is one vector: `lanes` channels of one position, aligned to its
// size. Strides count floats. Lanes past a tensor's last channel may hold anything.
namespace flatout::stream::cpu {

inline constexpr int kMaxLanes = 16;
inline constexpr int kMaxPanel = 4;
inline constexpr int64_t kCacheLine = 64;

struct Bytes {
  const char* begin = nullptr;
  const char* end = nullptr;
};

// Memory that will be needed soon. Multiplication fetches it with its spare load slots, `step`
// bytes for each term, and takes it off the queue.
struct PrefetchQueue {
  Bytes* next = nullptr;
  const Bytes* end = nullptr;
  int64_t step = 0;
};

// `depth` channels of consecutive pixels.
struct Chunk {
  const float* pixels = nullptr;
  int64_t depth = 0;
};

// One channel of consecutive pixels.
struct Term {
  const float* pixels = nullptr;
  int64_t row = 0;  // Of its weights, times the lanes.
};

// Consecutive pixels whose sums fit in the registers, and the channels that add to those.
struct PixelBlock {
  int64_t first = 0;
  int64_t count = 0;
  std::span<const Term> terms;
};

// For each pixel of each block: its terms times a panel of weights, `vectors` wide.
struct Product {
  std::span<const PixelBlock> blocks;
  int64_t offset = 0;              // Added to each term's address.
  int64_t steps = 0;               // The terms of all the blocks, counted.
  int64_t depth = 0;               // The row at which the weights end, and the next begin.
  const float* weights = nullptr;  // [row][vector][lane]
  int64_t vectors = 0;
  std::array<float*, kMaxPanel> out{};
  int64_t out_stride = 0;
  const float* bias = nullptr;  // With `slope`; or neither.
  const float* slope = nullptr;
  const float* ceiling = nullptr;
  PrefetchQueue* prefetch = nullptr;
};

// Winograd takes a patch of pixels to as many positions, and their products back to a tile, which
// is two pixels smaller each way.
inline constexpr int kLargestPatch = 8;
inline constexpr int kMostPositions = kLargestPatch * kLargestPatch;
// The row and column of positions that is zero when each input pixel has been doubled.
inline constexpr int kZeroWhenDoubled = 2;
constexpr bool is_zero_when_doubled(int64_t tile, int64_t line) {
  return tile == 6 && line == kZeroWhenDoubled;
}
// The points of small tiles. They round a third as much as 1 and 2, but have no such line.
inline constexpr float kInner = 0.625F;
inline constexpr float kOuter = 1.5F;

// Tiles side by side in a row. In `transformed`, a position's tiles are consecutive pixels. After
// the patches' last position comes one more, which is zero in the lanes where the whole patch is.
struct TileRun {
  std::array<float*, kLargestPatch> rows{};
  int64_t tiles = 0;
  float* transformed = nullptr;
  int64_t position_stride = 0;
};

struct Winograd {
  int64_t tile;
  void (*to)(const TileRun&);
  // From half the rows, as if each pixel were doubled and the patch began on the second of a pair.
  void (*doubled_to)(const TileRun&);
  void (*from)(const TileRun&, int64_t out_stride, const float* bias, const float* slope);
};

// One input of a window: where it is for the first output pixel, and the offset of its weights.
struct Tap {
  const float* pixels = nullptr;
  int64_t weight = 0;
};

// A row of pixels, each from the same taps, which move by `stride`.
struct Windows {
  std::span<const Tap> taps;
  int64_t offset = 0;  // Added to each tap's address.
  int64_t stride = 0;
  float* out = nullptr;
  int64_t count = 0;
};

// What a sum starts from; its factor below zero; and the most that it may be. A vector each.
struct Activation {
  const float* bias = nullptr;
  const float* slope = nullptr;
  const float* ceiling = nullptr;  // Or none.
};

// A row of interpolated pixels, each from `taps` x `taps` inputs.
struct Interpolation {
  int taps = 1;
  std::array<const float*, 4> rows{};
  std::array<float, 4> row_weights{};
  const int32_t* offsets = nullptr;  // [pixel][tap]. With one tap, a negative one gives `fill`.
  int64_t origin = 0;                // The offset of the pixels that `rows` point to.
  const float* weights = nullptr;
  float fill = 0;
};

struct Kernels {
  const char* name;
  int64_t lanes;
  int64_t widest_panel;

  // The most pixels in a block, for a panel of so many vectors.
  int64_t (*block_pixels)(int64_t vectors);
  // Lists the chunks' channels, but for those that are zero in all `count` pixels from `offset` on.
  // Returns the list's end, past which it may have written as many terms as a vector has lanes.
  Term* (*list_nonzero)(std::span<const Chunk>, int64_t offset, int64_t count, Term* list);
  void (*multiply)(const Product&);
  // Nothing but multiply-adds in registers, for as long as `steps` take. Returns their arithmetic.
  double (*burn)(int64_t steps, float* out);
  Winograd small_winograd;
  Winograd large_winograd;

  void (*weighted_sum)(const Windows&, const float* weights, const Activation&);
  void (*maximum)(const Windows&);
  void (*interpolate)(const Interpolation&, float* out, int64_t count);
  void (*copy)(const float* from, int64_t from_stride, float* out, int64_t out_stride,
               int64_t count);
  // out[lane] = from[picks[lane]]. Where that is negative, the lane is kept if `merge` is set.
  void (*pick_lanes)(const float* from, int64_t from_stride, const int32_t* picks, bool merge,
                     float* out, int64_t out_stride, int64_t count);
  void (*apply)(graph::Function, float* pixels, const float* operand, int64_t operand_stride,
                int64_t count);
  // The planes of `from`, and of `out` if it has them, are a stride apart.
  void (*across_channels)(graph::AcrossChannels, const float* from, int64_t from_stride,
                          int64_t channels, float* out, int64_t out_stride, int64_t count);
  // Fills in one for each lane.
  void (*summarise)(const float* pixels, int64_t count, Moments* moments);
};

// Those that this processor can run, the fastest first.
const std::vector<Kernels>& available_kernels();

}  // namespace flatout::stream::cpu
