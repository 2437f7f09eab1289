#pragma once

#include <array>
#include <cfloat>
#include <cmath>
#include <limits>

#include "image/image.h"

// Between a file's samples and a model's values. Integers are scaled by the range of their type.
namespace flatout::pipeline {

// Calls visit(Sample{}) with the C++ type of `type`.
template <class Visit>
void with_sample_type(image::SampleType type, const Visit& visit) {
  if (type == image::SampleType::kUint8) return visit(uint8_t{});
  if (type == image::SampleType::kUint16) return visit(uint16_t{});
  if (type == image::SampleType::kInt16) return visit(int16_t{});
  visit(float{});
}

template <class Sample>
inline constexpr float kFullScale =
    std::is_integral_v<Sample> ? std::numeric_limits<Sample>::max() : 1;

template <class Sample>
float to_value(Sample sample) {
  return static_cast<float>(sample) / kFullScale<Sample>;
}

struct Losses {
  int64_t clipped = 0;
  int64_t not_finite = 0;
};

// A fixed number of contiguous values, which the compiler works on as vectors.
inline constexpr int64_t kBatch = 64;
using Batch = std::array<float, kBatch>;

template <class Sample>
std::array<int32_t, kBatch> to_levels(const Batch& values, Losses& losses) {
  constexpr int32_t kLeast = std::numeric_limits<Sample>::min();
  constexpr float kLevels = kFullScale<Sample> - kLeast + 1;
  std::array<int32_t, kBatch> levels;  // NOLINT(*-member-init): all is written below.
  int32_t clipped = 0;
  for (int64_t i = 0; i < kBatch; ++i) {
    // Shifted so that truncation rounds to the nearest.
    const float level = values[i] * kFullScale<Sample> + (0.5F - kLeast);
    const float kept = std::min(level > 0 ? level : 0, kLevels - kLevels * FLT_EPSILON);
    clipped += kept == level ? 0 : 1;
    levels[i] = static_cast<int32_t>(kept) + kLeast;
  }
  losses.clipped += clipped;
  return levels;
}

// Converts `count` values, `from_stride` apart, to samples `to_stride` apart, and adds to `losses`.
template <class Sample>
void to_samples(const float* from, int64_t from_stride, Sample* to, int64_t to_stride,
                int64_t count, Losses& losses) {
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t size = std::min(kBatch, count - first);
    Batch values{};
    for (int64_t i = 0; i < size; ++i) values[i] = from[(first + i) * from_stride];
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
