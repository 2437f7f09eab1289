#pragma once

#include <array>
#include <cfloat>
#include <cmath>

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

// Converts `count` values to samples `to_stride` apart, and adds to `losses`.
void to_samples(const Values& from, image::SampleType type, std::byte* to, int64_t to_stride,
                int64_t count, Losses& losses);

}  // namespace flatout::pipeline
