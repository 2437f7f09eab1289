// Our own convolution on a real GPU from Ampere on.

// Before Ampere the kernel is empty, and leaves its parts unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress declared_but_not_referenced
#endif

#include "stream/cuda/block_launch.cuh"
#include "stream/cuda/warp_block.h"
#include "stream/cuda/warp_instructions.cuh"

namespace flatout::stream::cuda {
namespace {

template <class Block>
__global__ void __launch_bounds__(Block::kThreads, Block::kBlocksAtOnce)
    convolve_by_warps(const __grid_constant__ Convolve task,
                      const __grid_constant__ Tiles<typename Block::Tile> tiles) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ uint4 shared[];
  Block::run(task, tiles, shared);
#else
  __trap();
#endif
}

}  // namespace

cudaError_t launch_warps(const Convolve& task, ElementType element, int tiling, Rect area,
                         cudaStream_t stream) {
  cudaError_t status = cudaErrorInvalidValue;
  with_warp_block(task, element, tiling, [&]<class Block>(Block) {
    status = launch_blocks<Block>(convolve_by_warps<Block>, task, area, stream, false);
  });
  return status;
}

}  // namespace flatout::stream::cuda
