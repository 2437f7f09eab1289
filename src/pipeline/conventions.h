#pragma once

#include <array>
#include <optional>
#include <vector>

#include "image/image.h"

namespace flatout::pipeline {

using OpenImage = std::function<std::unique_ptr<image::Reader>()>;

// What stands for black and for white.
using ValueRange = std::array<double, 2>;

// What a model expects of its pixels, and its file doesn't say.
struct Conventions {
  enum class Channels : uint8_t { kMatch, kEach, kLuma };

  std::optional<std::array<double, 2>> percentiles;
  std::optional<ValueRange> range;
  std::vector<double> mean;  // One, or one for each channel; in the range's units.
  std::vector<double> deviation;
  std::optional<ValueRange> output_range;
  bool is_bgr = false;
  Channels channels = Channels::kMatch;
  std::vector<int64_t> bands;  // Counted from 0. None for all.
  bool takes_argmax = false;
  std::optional<image::SampleType> depth;
};

struct Affine {
  double gain = 1;
  double offset = 0;

  static Affine onto(ValueRange range) { return {range[1] - range[0], range[0]}; }
  Affine then(Affine next) const { return {gain * next.gain, offset * next.gain + next.offset}; }
  Affine inverse() const { return {1 / gain, -offset / gain}; }
};

}  // namespace flatout::pipeline
