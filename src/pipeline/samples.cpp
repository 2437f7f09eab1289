#include "pipeline/samples.h"

#include <ranges>

namespace flatout::pipeline {
namespace {

// A fixed number of contiguous values, which the compiler works on as vectors.
constexpr int64_t kBatch = 64;
using Batch = std::array<float, kBatch>;

Losses extremes_of(const Batch& values) {
  constexpr int64_t kLanes = 8;
  std::array<float, kLanes> least{};
  std::array<float, kLanes> most{};
  for (int64_t first = 0; first < kBatch; first += kLanes) {
    for (int64_t i = 0; i < kLanes; ++i) {
      least[i] = std::min(least[i], values[first + i]);
      most[i] = std::max(most[i], values[first + i]);
    }
  }
  return {0, 0, std::ranges::min(least), std::ranges::max(most)};
}

template <class Sample>
std::array<int32_t, kBatch> to_levels(const Batch& values, Losses& losses) {
  std::array<int32_t, kBatch> levels;  // NOLINT(*-member-init): all is written below.
  int32_t clipped = 0;
  for (int64_t i = 0; i < kBatch; ++i) levels[i] = to_level<Sample>(values[i], clipped);
  if (clipped > 0) {
    losses.clipped += clipped;
    int32_t beyond = 0;
    for (const float value : values) beyond += value < losses.least ? 1 : 0;
    for (const float value : values) beyond += value > losses.most ? 1 : 0;
    if (beyond > 0) losses.add(extremes_of(values));
  }
  return levels;
}

template <class Sample>
void convert(const Values from, Sample* to, int64_t to_stride, int64_t count, Losses& losses) {
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t size = std::min(kBatch, count - first);
    Batch values;  // NOLINT(*-member-init): all is written below.
#pragma GCC unroll 8
    for (int64_t i = 0; i < size; ++i) values[i] = from.first[(first + i) * from.stride];
    for (float& value : values | std::views::drop(size)) value = 0;
    for (float& value : values) value = value * from.gain + from.offset;
    for (float& value : values | std::views::drop(size)) value = 0;
    int32_t not_finite = 0;
    for (const float value : values) not_finite += std::abs(value) <= FLT_MAX ? 0 : 1;
    losses.not_finite += not_finite;
    const auto scatter = [&](const auto& batch) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < size; ++i)
        to[(first + i) * to_stride] = static_cast<Sample>(batch[i]);
    };
    if constexpr (std::is_integral_v<Sample>) {
      scatter(to_levels<Sample>(values, losses));
    } else {
      scatter(values);
    }
  }
}

// Clang refuses the two attributes together.
#if defined(__x86_64__) && !defined(__clang__)
[[gnu::target_clones("avx2", "default"), gnu::flatten]]
#endif
void convert(const Values& from, image::SampleType type, std::byte* to, int64_t to_stride,
             int64_t count, Losses& losses) {
  with_sample_type(type, [&]<class Sample>(Sample) {
    convert(from, reinterpret_cast<Sample*>(to), to_stride, count, losses);
  });
}

}  // namespace

void to_samples(const Values& from, image::SampleType type, std::byte* to, int64_t to_stride,
                int64_t count, Losses& losses) {
  convert(from, type, to, to_stride, count, losses);
}

}  // namespace flatout::pipeline
