// Highway compiles this file once for each instruction set.

#include "stream/cpu/kernels/kernels.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

// The kernels need vectors of a size known when compiling, which rules out SVE.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stream/cpu/kernels/kernels.cpp"
#include <hwy/foreach_target.h>
// The rest must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flatout::stream::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

HWY_INLINE Vec splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vec load(const float* from) { return hn::Load(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::Store(value, Tag(), to); }
HWY_INLINE Vec leak(Vec x, Vec slope) { return hn::IfThenElse(x < splat(0), x * slope, x); }

// Left to itself, the compiler spends a register on each pixel's offset, and then runs out of them.
HWY_INLINE const float* in_one_register(const float* address) {
  asm("" : "+r"(address));  // NOLINT(*-no-assembler)
  return address;
}

// On x86 it would also load a vector again for each use.
HWY_INLINE Vec load_once(const float* from) {
  Vec value = load(from);  // NOLINT(misc-const-correctness): only x86 writes it.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(value.raw));  // NOLINT(*-no-assembler)
#endif
  return value;
}

// Arrays of vectors stay in registers only if every loop over them is unrolled. They are declared
// with braces, because on NEON std::array's own constructor cannot call a vector's.
#define FLATOUT_UNROLL _Pragma("GCC unroll 16")

#include "stream/cpu/kernels/multiply.inc"
#include "stream/cpu/kernels/pointwise.inc"
#include "stream/cpu/kernels/windows.inc"
#include "stream/cpu/kernels/winograd.inc"

Kernels kernels() {
  const char* name = "portable";
  if (HWY_TARGET == HWY_AVX3) name = "avx512";
  if (HWY_TARGET == HWY_AVX2) name = "avx2";
  if (HWY_TARGET == HWY_NEON) name = "neon";
  return {name, kLanes,        kWidestPanel,  block_pixels,    list_nonzero, multiply,
          burn, winograd<4>(), winograd<6>(), weighted_sum,    maximum,      interpolate,
          copy, pick_lanes,    apply,         across_channels, summarise};
}

}  // namespace
}  // namespace flatout::stream::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::stream::cpu {

const std::vector<Kernels>& available_kernels() {
  static const std::vector<Kernels> available = [] {
    std::vector<Kernels> found;
    const auto add = [&](int64_t target, Kernels (*make)()) {
      // Asked about NEON, Highway wants AES too, which some boards lack.
      if (make != nullptr &&
          (target == HWY_STATIC_TARGET || (hwy::SupportedTargets() & target) != 0))
        found.push_back(make());
    };
    add(HWY_AVX3, HWY_CHOOSE_AVX3(kernels));
    add(HWY_AVX2, HWY_CHOOSE_AVX2(kernels));
    add(HWY_NEON, HWY_CHOOSE_NEON(kernels));
    if (found.empty() || HWY_STATIC_TARGET >= HWY_EMU128) {
      found.push_back(HWY_STATIC_DISPATCH(kernels)());
    }
    return found;
  }();
  return available;
}

}  // namespace flatout::stream::cpu
#endif
