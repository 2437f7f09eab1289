#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <limits>

// Between stored samples and values. Integers are scaled by the range of their type. All is
// constexpr, so that a GPU's kernels can call it too.
namespace flatout {

template <class Sample>
inline constexpr float kFullScale =
    std::is_integral_v<Sample> ? std::numeric_limits<Sample>::max() : 1;

template <class Sample>
constexpr float to_value(Sample sample) {
  return static_cast<float>(sample) / kFullScale<Sample>;
}

// The nearest that the integer type has. Counts in `clipped` if the value lies outside it.
template <class Sample>
constexpr int32_t to_level(float value, int32_t& clipped) {
  constexpr int32_t kLeast = std::numeric_limits<Sample>::min();
  constexpr float kLevels = kFullScale<Sample> - kLeast + 1;
  // Shifted so that truncation rounds to the nearest.
  const float level = value * kFullScale<Sample> + (0.5F - kLeast);
  const float kept = std::min(level > 0 ? level : 0, kLevels - kLevels * FLT_EPSILON);
  clipped += kept == level ? 0 : 1;
  return static_cast<int32_t>(kept) + kLeast;
}

struct Losses {
  int64_t clipped = 0;
  int64_t not_finite = 0;
  // Of the values near clipped ones.
  float least = 0;
  float most = 1;

  void add(const Losses& other) {
    *this = {clipped + other.clipped, not_finite + other.not_finite, std::min(least, other.least),
             std::max(most, other.most)};
  }
};

}  // namespace flatout
