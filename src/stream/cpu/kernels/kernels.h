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

// Memory that will be needed soon. Multiplication fetches it with its spare load slots.
struct PrefetchQueue {
  // Each address starts as many cache lines as a vector has lanes.
  const char* const* next = nullptr;
  const char* const* end = nullptr;
};

// `depth` channels of consecutive pixels.
struct Chunk {
  const float* pixels = nullptr;
  int64_t depth = 0;
};

// For each of `count` pixels: all the chunks' channels times a panel of weights, `vectors` wide.
struct Product {
  std::span<const Chunk> chunks;
  int64_t chunk_offset = 0;  // Added to each chunk's address.
  int64_t depth = 0;         // Of all the chunks.
  int64_t count = 0;
  const float* weights = nullptr;  // [channel][vector][lane]
  int64_t vectors = 0;
  std::array<float*, kMaxPanel> out{};
  int64_t out_stride = 0;
  const float* bias = nullptr;  // With `slope`; or neither.
  const float* slope = nullptr;
  PrefetchQueue* prefetch = nullptr;
};

// Winograd takes a patch of pixels to as many positions, and their products back to a tile, which
// is two pixels smaller each way.
inline constexpr int kLargestPatch = 8;
inline constexpr int kMostPositions = kLargestPatch * kLargestPatch;
// The row and column of positions that is zero when each input pixel has been doubled.
inline constexpr int kZeroWhenDoubled = 2;

// Tiles side by side in a row. In `transformed`, a position's tiles are consecutive pixels.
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

// One input of a window: where it is for the first output pixel, and its weights.
struct Tap {
  const float* pixels = nullptr;
  const float* weight = nullptr;
};

// A row of interpolated pixels, each from `taps` x `taps` inputs.
struct Interpolation {
  int taps = 1;
  std::array<const float*, 4> rows{};
  std::array<float, 4> row_weights{};
  const int32_t* offsets = nullptr;  // [pixel][tap]. With one tap, a negative one gives `fill`.
  const float* weights = nullptr;
  float fill = 0;
};

struct Kernels {
  const char* name;
  int64_t lanes;
  int64_t widest_panel;

  void (*multiply)(const Product&);
  // Nothing but multiply-adds in registers, for as long as `steps` take. Returns their arithmetic.
  double (*burn)(int64_t steps, float* out);
  Winograd small_winograd;
  Winograd large_winograd;

  void (*weighted_sum)(std::span<const Tap>, int64_t stride, const float* bias, const float* slope,
                       float* out, int64_t count);
  void (*maximum)(std::span<const Tap>, int64_t stride, float* out, int64_t count);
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
