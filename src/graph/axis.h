#pragma once

#include <array>

#include "core/range.h"

// How operators map positions along one axis. Rows and columns share all of this arithmetic.
namespace flatout::graph {

// The sliding window of a convolution or a pooling.
struct Window {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  constexpr int64_t source(int64_t out, int64_t tap) const {
    return out * stride - pad_before + tap * dilation;
  }
  // The taps of `out` that fall in `inputs`.
  Range taps_in(int64_t out, Range inputs) const;
  // The outputs that have all their taps in `inputs`.
  Range outputs_inside(Range inputs) const;
  // Not positive if the input is too small.
  int64_t output_size(int64_t input_size, bool ceil_mode = false) const;
  Range needs(Range out, int64_t input_size) const;
  bool operator==(const Window&) const = default;
};

// The inputs of one output position, and their weights. None means a constant.
struct Taps {
  int count = 0;
  std::array<int64_t, 4> source{};
  std::array<float, 4> weight{};
};

// Padding; or cropping, where `before` is negative.
struct Border {
  enum class Mode : uint8_t { kConstant, kEdge, kReflect };
  Mode mode = Mode::kConstant;
  int64_t before = 0;

  Taps taps(int64_t out, int64_t input_size) const;
  Range needs(Range out, int64_t input_size) const;
  bool operator==(const Border&) const = default;
};

// Interpolation. Output `o` lies at input (o * step + start) / divisor: three whole numbers where
// the model allows, so that a position exactly between two pixels is found to be so.
struct Resample {
  enum class Filter : uint8_t { kFloor, kCeil, kRoundHalfDown, kRoundHalfUp, kLinear, kCubic };
  Filter filter = Filter::kFloor;
  double step = 1;
  double start = 0;
  double divisor = 1;
  double cubic_slope = -0.75;
  bool exclude_outside = false;

  int tap_count() const;
  Taps taps(int64_t out, int64_t input_size) const;
  Range needs(Range out, int64_t input_size) const;
  // The factor, if this only repeats each input that many times; otherwise 0.
  int64_t repeats() const;
  // Whether both map every position alike.
  bool operator==(const Resample& other) const;
};

}  // namespace flatout::graph
