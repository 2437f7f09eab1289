#pragma once

#include "stream/cuda/tasks.h"

// The instructions with which a warp multiplies 16 pixels by 8 outputs, over 32 bytes of inputs.
// Only for nvcc, from Ampere on.
namespace flatout::stream::cuda {

// One thread's part of each matrix.
template <size_t kWords>
using Words = std::array<uint32_t, kWords>;
using Sums = std::array<float, 4>;

#define FLATOUT_MMA(kind, sums, a, b)                                                       \
  asm("mma.sync.aligned." kind ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                          \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// Each precision prepares the words that it has loaded, and adds their product to the sums.
template <class Half>
struct HalfProducts {
  using Element = Half;
  static constexpr bool kSumsApart = false;

  template <size_t kWords>
  __device__ static Words<kWords> prepare(Words<kWords> words) {
    return words;
  }
  __device__ static void add(Sums& sums, const Words<4>& a, const Words<2>& b) {
    if constexpr (std::is_same_v<Half, __half>) {
      FLATOUT_MMA("m16n8k16.row.col.f32.f16.f16", sums, a, b);
    } else {
      FLATOUT_MMA("m16n8k16.row.col.f32.bf16.bf16", sums, a, b);
    }
  }
};

struct Tf32Products {
  using Element = float;
  static constexpr bool kSumsApart = false;

  // To the nearest, where the tensor core would cut.
  template <size_t kWords>
  __device__ static Words<kWords> prepare(Words<kWords> words) {
    for (uint32_t& word : words) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "r"(word));
    return words;
  }
  __device__ static void add(Sums& sums, const Words<4>& a, const Words<2>& b) {
    FLATOUT_MMA("m16n8k8.row.col.f32.tf32.tf32", sums, a, b);
  }
};

// With a = A + r and b = B + s, where A and B are TF32: ab is AB + (rb + as), to about 2^-21. The
// bracket is so small that bf16 will do for it, and one instruction makes both of its products.
struct Fp32Products {
  using Element = float;
  // Tensor cores round their sums towards zero, which would add up over a long one.
  static constexpr bool kSumsApart = true;

  template <size_t kWords>
  struct Split {
    Words<kWords> rounded;
    Words<kWords> rest_and_whole;  // The weights, which have two words, hold them the other way.
  };

  template <size_t kWords>
  __device__ static Split<kWords> prepare(Words<kWords> words) {
    Split<kWords> split;
    for (size_t i = 0; i < kWords; ++i) {
      // Quicker than Tf32Products' rounding, and a NaN that it loses stays in the rest.
      split.rounded[i] = (words[i] + 0x1000) & ~0x1fffU;
      const float whole = __uint_as_float(words[i]);
      const float rest = whole - __uint_as_float(split.rounded[i]);
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
          : "=r"(split.rest_and_whole[i])
          : "f"(kWords == 2 ? whole : rest), "f"(kWords == 2 ? rest : whole));
    }
    return split;
  }
  __device__ static void add(Sums& sums, const Split<4>& a, const Split<2>& b) {
    HalfProducts<__nv_bfloat16>::add(sums, a.rest_and_whole, b.rest_and_whole);
    Tf32Products::add(sums, a.rounded, b.rounded);
  }
};

#undef FLATOUT_MMA

// Each thread names 16 bytes: those of 16 pixels, and then their next 16.
__device__ inline Words<4> load_pixels(const uint4* shared) {
  Words<4> words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared)))
               : "memory");
  return words;
}

// Starts to copy 16 bytes, or to write zeros without reading.
__device__ inline void start_copy(uint4* shared, const uint4* global, bool reads) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared))), "l"(global),
                 "r"(reads ? 16 : 0)
               : "memory");
}
__device__ inline void end_batch_of_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}
// For this thread's batches, but for the latest few.
template <int kLatest>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kLatest) : "memory");
}

}  // namespace flatout::stream::cuda
