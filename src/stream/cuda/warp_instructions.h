#pragma once

#include "stream/cuda/tasks.h"

// What the tensor-core kernel asks of the GPU. tensor_cores.cu has the real instructions, and the
// tests' simulator has stand-ins.
namespace flatout::stream::cuda {

inline constexpr int kLanes = 32;

// One thread's part of each matrix.
template <size_t kWords>
using Words = std::array<uint32_t, kWords>;
using Sums = std::array<float, 4>;

__device__ unsigned thread_index();
__device__ int block_index();
__device__ int block_count();
__device__ void await_block();

// A warp multiplies 16 pixels by 8 outputs, over 32 bytes of inputs. Floats count as TF32.
template <class Operand>
__device__ void multiply_add(Sums& sums, const Words<4>& a, const Words<2>& b);

// These two round to the nearest.
__device__ uint32_t to_tf32(uint32_t bits);
__device__ uint32_t bf16_pair(float high, float low);

// Each thread of a warp names 16 bytes: those of 16 pixels, and then their next 16.
__device__ Words<4> load_pixels(const uint4* shared);

// Starts to copy 16 bytes, or to write zeros without reading.
__device__ void start_copy(uint4* shared, const uint4* global, bool reads);
__device__ void end_batch_of_copies();
// For this thread's batches, but for the latest few.
template <int kLatest>
__device__ void await_copies();

}  // namespace flatout::stream::cuda
