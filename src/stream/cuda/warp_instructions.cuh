#pragma once

#include "stream/cuda/warp_instructions.h"

// The real instructions. A kernel that uses them is empty before Ampere.
#if __CUDA_ARCH__ >= 800
namespace flatout::stream::cuda {

__device__ uint32_t shared_address(const void* shared) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared));
}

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

__device__ Words<4> load_matrices(const uint4* shared) {
  Words<4> words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(shared))
               : "memory");
  return words;
}

__device__ void store_if(bool stores, uint4* global, uint4 value) {
  asm volatile(
      "{ .reg .pred stores; setp.ne.b32 stores, %5, 0;"
      "@stores st.global.v4.b32 [%0], {%1,%2,%3,%4}; }"
      :
      : "l"(global), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w),
        "r"(static_cast<int>(stores)));
}

__device__ void start_copy(uint4* shared, const uint4* global, bool reads) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(shared)), "l"(global), "r"(reads ? 16 : 0)
               : "memory");
}
__device__ void end_batch_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kLatest>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kLatest) : "memory");
}

}  // namespace flatout::stream::cuda
#endif
