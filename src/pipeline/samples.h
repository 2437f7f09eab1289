#pragma once

#include <array>
#include <cfloat>
#include <cmath>
#include <limits>

#include "core/pixels.h"
#include "pipeline/conventions.h"

// Between a file's samples and a model's values.
namespace flatout::pipeline {

inline float full_scale(image::SampleType type) {
  float scale = 0;
  with_sample_type(type, [&]<class Sample>(Sample) { scale = kFullScale<Sample>; });
  return scale;
}

inline ElementType element_type(image::SampleType type) {
  using enum ElementType;
  return std::array{kUint8, kUint16, kInt16, kFloat32}[static_cast<size_t>(type)];
}

// A run of values, `stride` apart, and what is yet to be done to them.
struct Values {
  const float* first = nullptr;
  int64_t stride = 1;
  float gain = 1;
  float offset = 0;

  Values(const float* from, int64_t step = 1, Affine affine = {})
      : first(from),
        stride(step),
        gain(static_cast<float>(affine.gain)),
        offset(static_cast<float>(affine.offset)) {}
  float operator[](int64_t index) const { return first[index * stride] * gain + offset; }
};

// A fixed number of contiguous values, which the compiler works on as vectors.
inline constexpr int64_t kBatch = 64;
using Batch = std::array<float, kBatch>;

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
    if (beyond > 0) losses.add({0, 0, std::ranges::min(values), std::ranges::max(values)});
  }
  return levels;
}

// Converts `count` values to samples `to_stride` apart, and adds to `losses`.
template <class Sample>
void to_samples(const Values& from, Sample* to, int64_t to_stride, int64_t count, Losses& losses) {
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t size = std::min(kBatch, count - first);
    Batch values{};
    for (int64_t i = 0; i < size; ++i) values[i] = from[first + i];
    int32_t not_finite = 0;
    for (const float value : values) not_finite += std::abs(value) <= FLT_MAX ? 0 : 1;
    losses.not_finite += not_finite;
    const auto scatter = [&](const auto& batch) {
      for (int64_t i = 0; i < size; ++i) {
        to[(first + i) * to_stride] = static_cast<Sample>(batch[i]);
      }
    };
    if constexpr (std::is_integral_v<Sample>) {
      scatter(to_levels<Sample>(values, losses));
    } else {
      scatter(values);
    }
  }
}

}  // namespace flatout::pipeline
