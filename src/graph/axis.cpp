#include "graph/axis.h"

#include <cmath>

namespace flatout::graph {
namespace {

// Keys' cubic convolution kernel.
double cubic_weight(double distance, double slope) {
  const double d = std::abs(distance);
  return d <= 1 ? ((slope + 2) * d - (slope + 3)) * d * d + 1 : slope * (((d - 5) * d + 8) * d - 4);
}

double position(const Resample& resample, int64_t out) {
  return (static_cast<double>(out) * resample.step + resample.start) / resample.divisor;
}

// Before clamping to the input.
int64_t first_source(const Resample& resample, int64_t out) {
  using Filter = Resample::Filter;
  const double at = position(resample, out);
  switch (resample.filter) {
    case Filter::kCeil:
      return static_cast<int64_t>(std::ceil(at));
    case Filter::kRoundHalfDown:
      return static_cast<int64_t>(std::ceil(at - 0.5));
    case Filter::kRoundHalfUp:
      return static_cast<int64_t>(std::floor(at + 0.5));
    case Filter::kCubic:
      return static_cast<int64_t>(std::floor(at)) - 1;
    default:
      return static_cast<int64_t>(std::floor(at));
  }
}

}  // namespace

Range Window::taps_in(int64_t out, Range inputs) const {
  const Range offsets = inputs.shifted(-source(out, 0));
  return Range{ceil_div(offsets.begin, dilation), ceil_div(offsets.end, dilation)}.within(
      {0, kernel});
}

Range Window::outputs_inside(Range inputs) const {
  return {ceil_div(inputs.begin + pad_before, stride),
          floor_div(inputs.end + pad_before - span(), stride) + 1};
}

int64_t Window::output_size(int64_t input_size, bool ceil_mode) const {
  const int64_t travel = input_size + pad_before + pad_after - span();
  if (!ceil_mode) return floor_div(travel, stride) + 1;
  // The last window must start inside the input.
  return std::min(ceil_div(travel, stride) + 1, ceil_div(input_size + pad_before, stride));
}

Range Window::needs(Range out, int64_t input_size) const {
  return Range{source(out.begin, 0), source(out.end - 1, kernel - 1) + 1}.clamped({0, input_size});
}

Taps Border::taps(int64_t out, int64_t input_size) const {
  int64_t at = out - before;
  const int64_t last = input_size - 1;
  if (mode == Mode::kConstant && (at < 0 || at > last)) return {};
  if (mode == Mode::kReflect) at = last - std::abs(last - std::abs(at));
  return {1, {std::clamp<int64_t>(at, 0, last)}, {1}};
}

Range Border::needs(Range out, int64_t input_size) const {
  Range needed = out.shifted(-before).clamped({0, input_size});
  if (mode != Mode::kReflect) return needed;
  for (const int64_t end : {out.begin, out.end - 1}) {
    const int64_t mirrored = taps(end, input_size).source[0];
    needed = hull(needed, {mirrored, mirrored + 1});
  }
  return needed;
}

int Resample::tap_count() const {
  if (filter == Filter::kCubic) return 4;
  return filter == Filter::kLinear ? 2 : 1;
}

Taps Resample::taps(int64_t out, int64_t input_size) const {
  Taps taps{.count = tap_count()};
  const int64_t first = first_source(*this, out);
  float total = 0;
  for (int i = 0; i < taps.count; ++i) {
    taps.source[i] = std::clamp<int64_t>(first + i, 0, input_size - 1);
    const double distance = position(*this, out) - static_cast<double>(first + i);
    double weight = 1;
    if (filter == Filter::kLinear) weight = 1 - std::abs(distance);
    if (filter == Filter::kCubic) {
      const bool excluded = exclude_outside && taps.source[i] != first + i;
      weight = excluded ? 0 : cubic_weight(distance, cubic_slope);
    }
    taps.weight[i] = static_cast<float>(weight);
    total += taps.weight[i];
  }
  if (exclude_outside) {
    for (float& weight : taps.weight) weight /= total;
  }
  return taps;
}

Range Resample::needs(Range out, int64_t input_size) const {
  return Range{first_source(*this, out.begin), first_source(*this, out.end - 1) + tap_count()}
      .clamped({0, input_size});
}

int64_t Resample::repeats() const {
  if (tap_count() != 1 || step <= 0 || std::fmod(divisor, step) != 0) return 0;
  const auto factor = static_cast<int64_t>(divisor / step);
  return first_source(*this, 0) == 0 && first_source(*this, factor - 1) == 0 ? factor : 0;
}

bool Resample::operator==(const Resample& other) const {
  return filter == other.filter && step / divisor == other.step / other.divisor &&
         start / divisor == other.start / other.divisor;
}

}  // namespace flatout::graph
