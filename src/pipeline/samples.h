#pragma once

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
inline constexpr float kFullScale = std::is_integral_v<Sample> ? std::numeric_limits<Sample>::max()
                                                               : 1;

template <class Sample>
float to_value(Sample sample) {
  return static_cast<float>(sample) / kFullScale<Sample>;
}

struct Losses {
  int64_t clipped = 0;
  int64_t not_finite = 0;
};

template <class Sample>
Sample to_sample(float value, Losses& losses) {
  if constexpr (std::is_integral_v<Sample>) {
    constexpr float kLeast = std::numeric_limits<Sample>::min();
    // Shifted so that truncation rounds to the nearest.
    const float level = value * kFullScale<Sample> + (0.5F - kLeast);
    constexpr float kLevels = kFullScale<Sample> - kLeast + 1;
    const bool fits = level >= 0 && level < kLevels;
    losses.clipped += fits ? 0 : 1;
    losses.not_finite += std::isfinite(value) ? 0 : 1;
    const float kept = std::min(level > 0 ? level : 0, kLevels - 1);
    return static_cast<Sample>(static_cast<int32_t>(kept) + static_cast<int32_t>(kLeast));
  } else {
    losses.not_finite += std::isfinite(value) ? 0 : 1;
    return value;
  }
}

}  // namespace flatout::pipeline
