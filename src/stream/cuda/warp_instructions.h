#pragma once

#include "stream/cuda/tasks.h"

// What the tensor-core kernel asks of the GPU. warp_instructions.cuh has the real instructions,
// and the tests' simulator has stand-ins.
namespace flatout::stream::cuda {

inline constexpr int kLanes = 32;

// One thread's part of each matrix.
template <size_t kWords>
using Words = std::array<uint32_t, kWords>;
using Sums = std::array<float, 4>;

__device__ unsigned thread_index();
__device__ inline int lane() { return static_cast<int>(thread_index() % kLanes); }
__device__ int block_index();
__device__ int block_count();
__device__ void await_block();

// A warp multiplies 16 pixels by 8 outputs, over 32 bytes of inputs. Floats count as TF32.
template <class Operand>
__device__ void multiply_add(Sums& sums, const Words<4>& a, const Words<2>& b);

// To the nearest.
__device__ uint32_t to_tf32(uint32_t bits);

// Each eight threads of a warp name the rows of one matrix, of 16 bytes each.
__device__ Words<4> load_matrices(const uint4* shared);

// Takes no branch, whatever led up to the value.
__device__ void store_if(bool stores, uint4* global, uint4 value);

// Starts to copy 16 bytes, or to write zeros without reading.
__device__ void start_copy(uint4* shared, const uint4* global, bool reads);
__device__ void end_batch_of_copies();
// For this thread's batches, but for the latest few.
template <int kLatest>
__device__ void await_copies();

}  // namespace flatout::stream::cuda
