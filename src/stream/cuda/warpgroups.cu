// Our own convolution on a real Hopper: its instructions, and its launch.

// On other GPUs the kernel is empty, and leaves its parts unused.
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#pragma nv_diag_suppress declared_but_not_referenced
#endif

#include "stream/cuda/block_launch.cuh"
#include "stream/cuda/warp_instructions.cuh"
#include "stream/cuda/warpgroup_block.h"

namespace flatout::stream::cuda {

// For each thread, until the three warpgroups share them out anew.
constexpr int kFirstRegisters = 168;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ void keep_few_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 56;"); }
__device__ void take_many_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 224;"); }

#define FLATOUT_ON_BARRIER(instruction, ...) \
  asm volatile(instruction ::"r"(shared_address(barrier))__VA_OPT__(, ) __VA_ARGS__ : "memory")

__device__ void set_up(Barrier* barrier, int arrivals) {
  FLATOUT_ON_BARRIER("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;",
                     "r"(arrivals));
}
__device__ void arrive(Barrier* barrier) {
  FLATOUT_ON_BARRIER("mbarrier.arrive.shared::cta.b64 _, [%0];");
}
__device__ void arrive_after_copies(Barrier* barrier) {
  FLATOUT_ON_BARRIER("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];");
}
__device__ void await_phase(Barrier* barrier, int parity) {
  FLATOUT_ON_BARRIER(
      "{ .reg .pred is_over; again: mbarrier.try_wait.parity.shared::cta.b64 is_over, [%0], %1;"
      "@!is_over bra again; }",
      "r"(parity));
}
__device__ void start_bulk_copy(uint4* shared, const uint4* global, int units, Barrier* barrier) {
  FLATOUT_ON_BARRIER(
      "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %3;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];",
      "r"(shared_address(shared)), "l"(global), "r"(units * 16));
}

#define FLATOUT_SUMS(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define FLATOUT_GROUP(i) \
  FLATOUT_SUMS(i), FLATOUT_SUMS(i + 1), FLATOUT_SUMS(i + 2), FLATOUT_SUMS(i + 3)
#define FLATOUT_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define FLATOUT_32 FLATOUT_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define FLATOUT_64                                                               \
  FLATOUT_32                                                                     \
  ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50" \
  ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define FLATOUT_WGMMA(text, ...)                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64" text ";" \
               : __VA_ARGS__                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor), "n"(kAdds ? 1 : 0))
#define FLATOUT_ANY_WIDTH(types, ending)                                                    \
  if constexpr (kCount == 4) {                                                              \
    FLATOUT_WGMMA("n32" types " {" FLATOUT_16 "}, {%16,%17,%18,%19}, %20, %21, " ending,    \
                  FLATOUT_GROUP(0));                                                        \
  } else if constexpr (kCount == 8) {                                                       \
    FLATOUT_WGMMA("n64" types " {" FLATOUT_32 "}, {%32,%33,%34,%35}, %36, %37, " ending,    \
                  FLATOUT_GROUP(0), FLATOUT_GROUP(4));                                      \
  } else {                                                                                  \
    static_assert(kCount == 16);                                                            \
    FLATOUT_WGMMA("n128" types " {" FLATOUT_64 "}, {%64,%65,%66,%67}, %68, %69, " ending,   \
                  FLATOUT_GROUP(0), FLATOUT_GROUP(4), FLATOUT_GROUP(8), FLATOUT_GROUP(12)); \
  }

template <class Operand, bool kAdds, size_t kCount>
__device__ void start_product(std::array<Sums, kCount>& sums, const Words<4>& a,
                              const uint4* weights, int stride) {
  // In units: the start, the way to a matrix's second half, and the way to the next matrix.
  const uint64_t descriptor = (shared_address(weights) / 16 % (1 << 14) | kTapWeights / 2 << 16) |
                              uint64_t{1} * stride << 32;
  if constexpr (std::is_same_v<Operand, __half>) {
    FLATOUT_ANY_WIDTH("k16.f32.f16.f16", "1, 1, 0")
  } else if constexpr (std::is_same_v<Operand, __nv_bfloat16>) {
    FLATOUT_ANY_WIDTH("k16.f32.bf16.bf16", "1, 1, 0")
  } else {
    FLATOUT_ANY_WIDTH("k8.f32.tf32.tf32", "1, 1")
  }
}

__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void end_batch_of_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kLatest>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLatest) : "memory");
}
__device__ void pin(float& value) { asm volatile("" : "+f"(value)); }
__device__ void pin(uint32_t& value) { asm volatile("" : "+r"(value)); }
#endif

namespace {

template <class Block>
__global__ void __launch_bounds__(Block::kThreads, 1)
    convolve_by_warpgroups(const __grid_constant__ Convolve task,
                           const __grid_constant__ Tiles<typename Block::Tile> tiles) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(128) uint4 shared[];
  // The next kernel's blocks may take each processor as it falls free, and then wait here.
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
  Block::run(task, tiles, shared);
#else
  __trap();
#endif
}

}  // namespace

int tilings_for(const cudaDeviceProp& gpu) {
#ifdef FLATOUT_HAS_WARPGROUPS
  if (gpu.major == 9) return kTilings;
#endif
  return gpu.major >= 8 ? kWarpTilings : 0;
}

cudaError_t launch_warpgroups(const Convolve& task, ElementType element, int tiling, Rect area,
                              cudaStream_t stream) {
  cudaError_t status = cudaErrorInvalidValue;
  with_warpgroup_block(task, element, tiling, [&]<class Block>(Block) {
    const auto kernel = convolve_by_warpgroups<Block>;
    cudaFuncAttributes built{};
    status = cudaFuncGetAttributes(&built, kernel);
    // With fewer, it would wait for ever to take more.
    if (status == cudaSuccess && built.numRegs < kFirstRegisters)
      status = cudaErrorInvalidKernelImage;
    // Older graphs cannot record an early start.
    if (status == cudaSuccess)
      status = launch_blocks<Block>(kernel, task, area, stream, CUDART_VERSION >= 12030);
  });
  return status;
}

}  // namespace flatout::stream::cuda
