// Our own convolution on a real GPU: its instructions, and its launch.

// Before Ampere the kernel is empty, and leaves its parts unused.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress declared_but_not_referenced
#endif

#include "stream/cuda/tensor_core_block.h"

namespace flatout::stream::cuda {

#if __CUDA_ARCH__ >= 800
__device__ unsigned thread_index() { return threadIdx.x; }
__device__ int block_index() { return static_cast<int>(blockIdx.x); }
__device__ int block_count() { return static_cast<int>(gridDim.x); }
__device__ void await_block() { __syncthreads(); }

#define FLATOUT_MMA(kind)                                                                   \
  asm("mma.sync.aligned." kind ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                          \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <class Operand>
__device__ void multiply_add(Sums& sums, const Words<4>& a, const Words<2>& b) {
  if constexpr (std::is_same_v<Operand, __half>) {
    FLATOUT_MMA("m16n8k16.row.col.f32.f16.f16");
  } else if constexpr (std::is_same_v<Operand, __nv_bfloat16>) {
    FLATOUT_MMA("m16n8k16.row.col.f32.bf16.bf16");
  } else {
    FLATOUT_MMA("m16n8k8.row.col.f32.tf32.tf32");
  }
}

__device__ uint32_t to_tf32(uint32_t bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "r"(bits));
  return bits;
}
__device__ uint32_t bf16_pair(float high, float low) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ Words<4> load_pixels(const uint4* shared) {
  Words<4> words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared)))
               : "memory");
  return words;
}

__device__ void start_copy(uint4* shared, const uint4* global, bool reads) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared))), "l"(global),
                 "r"(reads ? 16 : 0)
               : "memory");
}
__device__ void end_batch_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kLatest>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kLatest) : "memory");
}
#endif

namespace {

template <class Products, class Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocksAtOnce)
    convolve(const __grid_constant__ Convolve task, const __grid_constant__ Tiles tiles) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ uint4 shared[];
  Block<Products, Tile>(task, tiles, shared).run();
#else
  __trap();
#endif
}

// As many blocks as the GPU runs at once, each of which takes every so many tiles.
template <class Products, class Tile>
cudaError_t launch_as(const Convolve& task, Rect area, cudaStream_t stream) {
  constexpr int kBytes = Tile::kBytes;
  const auto kernel = convolve<Products, Tile>;
  int gpu = 0;
  int processors = 0;
  int blocks_each = 0;
  for (const cudaError_t status :
       {cudaGetDevice(&gpu),
        cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, gpu),
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes),
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, kernel, Tile::kThreads,
                                                      kBytes)}) {
    if (status != cudaSuccess) return status;
  }
  const Tiles tiles = tiles_of<Tile>(task, area);
  kernel<<<std::min(tiles.count, processors * blocks_each), Tile::kThreads, kBytes, stream>>>(
      task, tiles);
  return cudaGetLastError();
}

}  // namespace

cudaError_t launch(const Convolve& task, ElementType element, int tiling, Rect area,
                   cudaStream_t stream) {
  cudaError_t status = cudaErrorInvalidValue;
  with_kernel(task, element, tiling, [&](auto products, auto tile) {
    status = launch_as<decltype(products), decltype(tile)>(task, area, stream);
  });
  return status;
}

}  // namespace flatout::stream::cuda
