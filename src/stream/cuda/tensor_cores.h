#pragma once

#include "stream/cuda/tasks.h"

// Our own convolution, for the tensor cores of Ampere and later. In one pass over memory it joins,
// doubles and pads its sources, and rectifies, spreads and adds to its result.
namespace flatout::stream::cuda {

// A warp takes its inputs in chunks of so many bytes a pixel, and makes one group of outputs.
inline constexpr int kChunkBytes = 32;
inline constexpr int kGroupOutputs = 32;
// A matrix has eight outputs, and one tap of it has so many units of 16 bytes.
inline constexpr int kMatrices = kGroupOutputs / 8;
inline constexpr int kTapWeights = 8 * kChunkBytes / 16;

// For a square kernel of 1 or 3, with no stride, dilation or groups.
struct Convolve {
  struct Source {
    View view;
    bool is_doubled = false;
  };
  static constexpr size_t kMostSources = 6;

  std::array<Source, kMostSources> sources{};  // Each is padded with zeros to whole chunks.
  int chunks = 0;
  Rect valid{};  // The inputs outside it are zero.
  int side = 1;
  Size padding{};

  const void* weights = nullptr;  // In the order of weight_place().
  // The same, as Fp32Products splits them. Only warpgroups read these, and only to keep fp32.
  const void* rounded_weights = nullptr;
  const void* corrections = nullptr;
  int groups = 0;
  const float* bias = nullptr;  // These two are padded to whole groups.
  const float* slope = nullptr;
  bool keeps_fp32 = false;  // Floats are otherwise rounded to TF32.

  View to;
  Size block{1, 1};
  View addend;  // Unless it has no data, it is added last.
  int* overflow = nullptr;
};

// Where the weight of an output, a tap (row by row) and a padded input is, among those of
// `element_bytes`. The outputs are so dealt to the matrices that each thread ends up with one pack.
constexpr int64_t weight_place(int64_t output, int64_t tap, int64_t input, int64_t side,
                               int64_t chunks, int64_t element_bytes) {
  const int64_t byte = input * element_bytes;
  const int64_t slab = output / kGroupOutputs * chunks + byte / kChunkBytes;
  const int64_t matrix = slab * kMatrices + output % kPack / 2;
  const int64_t row = output % kGroupOutputs / kPack * 2 + output % 2;
  const int64_t unit =
      (matrix * side * side + tap) * kTapWeights + byte % kChunkBytes / 16 * 8 + row;
  return (unit * 16 + byte % 16) / element_bytes;
}

// The shapes of a thread block's share, of which the fastest is found by trial. The first few are
// for warps, and the others for Hopper's warpgroups.
inline constexpr int kWarpTilings = 6;
inline constexpr int kTilings = 9;
// How many of them this build can run on a GPU.
int tilings_for(const cudaDeviceProp& gpu);

// `area` counts the convolution's own positions, each of which fills a block.
using LaunchConvolve = cudaError_t(const Convolve& task, ElementType element, int tiling, Rect area,
                                   cudaStream_t stream);
LaunchConvolve launch_warps, launch_warpgroups;

}  // namespace flatout::stream::cuda
