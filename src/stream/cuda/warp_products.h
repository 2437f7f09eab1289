#pragma once

#include <bit>

#include "stream/cuda/tensor_cores.h"
#include "stream/cuda/warp_instructions.h"

// Each precision prepares the words that it has loaded, and adds their product to the sums.
namespace flatout::stream::cuda {

template <class Half>
struct HalfProducts {
  using Element = Half;
  static constexpr bool kSumsApart = false;

  template <size_t kWords>
  __device__ static Words<kWords> prepare(Words<kWords> words) {
    return words;
  }
  __device__ static void add(Sums& sums, const Words<4>& a, const Words<2>& b) {
    multiply_add<Half>(sums, a, b);
  }
};

struct Tf32Products {
  using Element = float;
  static constexpr bool kSumsApart = false;

  // To the nearest, where the tensor core would cut.
  template <size_t kWords>
  __device__ static Words<kWords> prepare(Words<kWords> words) {
    for (uint32_t& word : words) word = to_tf32(word);
    return words;
  }
  __device__ static void add(Sums& sums, const Words<4>& a, const Words<2>& b) {
    multiply_add<float>(sums, a, b);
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

  __host__ __device__ static uint32_t bf16_pair(float high, float low) {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return std::bit_cast<uint32_t>(pair);
  }

  template <size_t kWords>
  __host__ __device__ static Split<kWords> prepare(Words<kWords> words) {
    Split<kWords> split{};
    for (size_t i = 0; i < kWords; ++i) {
      // Quicker than Tf32Products' rounding, and a NaN that it loses stays in the rest.
      split.rounded[i] = (words[i] + 0x1000) & ~0x1fffU;
      const auto whole = std::bit_cast<float>(words[i]);
      const float rest = whole - std::bit_cast<float>(split.rounded[i]);
      split.rest_and_whole[i] = kWords == 2 ? bf16_pair(whole, rest) : bf16_pair(rest, whole);
    }
    return split;
  }
  __device__ static void add(Sums& sums, const Split<4>& a, const Split<2>& b) {
    HalfProducts<__nv_bfloat16>::add(sums, a.rest_and_whole, b.rest_and_whole);
    Tf32Products::add(sums, a.rounded, b.rounded);
  }
};

// Calls visit<side>(Products{}) for this task.
template <class Visit>
void with_products(const Convolve& task, ElementType element, const Visit& visit) {
  const auto with_side = [&](auto products) {
    task.side == 1 ? visit.template operator()<1>(products)
                   : visit.template operator()<3>(products);
  };
  if (element == ElementType::kFloat16) return with_side(HalfProducts<__half>{});
  if (element == ElementType::kBfloat16) return with_side(HalfProducts<__nv_bfloat16>{});
  task.keeps_fp32 ? with_side(Fp32Products{}) : with_side(Tf32Products{});
}

}  // namespace flatout::stream::cuda
