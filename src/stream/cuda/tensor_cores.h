#pragma once

#include "stream/cuda/tasks.h"

// Our own convolution, for the tensor cores of Ampere and later. In one pass over memory it joins,
// doubles and pads its sources, and rectifies, spreads and adds to its result.
namespace flatout::stream::cuda {

// A warp takes its inputs in chunks of so many bytes a pixel, and makes one group of outputs.
inline constexpr int kChunkBytes = 32;
inline constexpr int kGroupOutputs = 32;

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
// `element_bytes`. Each thread finds its operands side by side, and ends up with one pack.
constexpr int64_t weight_place(int64_t output, int64_t tap, int64_t input, int64_t side,
                               int64_t chunks, int64_t element_bytes) {
  const int64_t byte = input * element_bytes;
  const int64_t word = byte % kChunkBytes / 4;
  const int64_t matrix = output % kPack / 2;
  const int64_t lane = (output % kGroupOutputs / kPack * 2 + output % 2) * 4 + word % 4;
  const int64_t slab = (output / kGroupOutputs * chunks + byte / kChunkBytes) * side * side +
                       tap % side * side + tap / side;
  const int64_t words = ((slab * 2 + matrix / 2) * 32 + lane) * 4 + matrix % 2 * 2 + word / 4;
  return (words * 4 + byte % 4) / element_bytes;
}

// The shapes of a thread block's share, of which the fastest is found by trial.
inline constexpr int kTilings = 6;

// `area` counts the convolution's own positions, each of which fills a block.
cudaError_t launch(const Convolve& task, ElementType element, int tiling, Rect area,
                   cudaStream_t stream);

}  // namespace flatout::stream::cuda
