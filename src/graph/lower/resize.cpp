// Rules for Resize and its forerunner, Upsample.

#include <cmath>
#include <numeric>

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

using Filter = Resample::Filter;

// One dimension's sizes, and its scale as `times / over`.
struct Scaling {
  double in = 1;
  double out = 1;
  double times = 1;
  double over = 1;
};

Scaling by_factor(double in, float factor) {
  const double out = std::floor(static_cast<float>(in) * factor);
  // A third has no float; take the one nearest to it for a third.
  const double inverse = std::round(1.0 / factor);
  if (static_cast<float>(1 / inverse) == factor) return {in, std::floor(in / inverse), 1, inverse};
  return {in, in < 0x1p22 ? out : std::floor(in * factor), factor, 1};
}

// Before opset 11 there was no roi input, and coordinates were always asymmetric.
bool is_old(const Site& site) { return site.op() == "Upsample" || site.opset() < 11; }

std::vector<Scaling> scalings(const Site& site) {
  const Ints dims = site.dims(site.image());
  Ints axes(dims.size());
  std::ranges::iota(axes, 0);
  axes = site.attribute("axes", axes);
  const std::vector<float> factors = site.reals("scales", is_old(site) ? 1 : 2);
  const Ints sizes = site.ints("sizes", 3);
  site.require(factors.size() + sizes.size() == axes.size() && (factors.empty() || sizes.empty()));

  std::vector<Scaling> result;
  for (const int64_t dim : dims) result.push_back(by_factor(static_cast<double>(dim), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& scaling = result[site.wrapped(axes[i], std::ssize(dims))];
    if (sizes.empty()) {
      site.require(factors[i] > 0 && factors[i] <= kMaxAttribute);
      scaling = by_factor(scaling.in, factors[i]);
    } else {
      const auto out = static_cast<double>(std::clamp<int64_t>(sizes[i], 0, int64_t{1} << 50));
      scaling = {scaling.in, out, out, scaling.in};
    }
  }
  return result;
}

Filter filter_of(const Site& site, const Scaling& scaling) {
  const auto mode = site.attribute<std::string>("mode", "nearest");
  if (mode == "linear" || mode == "bilinear") return Filter::kLinear;
  if (mode == "cubic") return Filter::kCubic;
  site.require(mode == "nearest");
  if (is_old(site)) return scaling.times < scaling.over ? Filter::kCeil : Filter::kFloor;
  const auto rounding = site.attribute<std::string>("nearest_mode", "round_prefer_floor");
  if (rounding == "floor") return Filter::kFloor;
  if (rounding == "ceil") return Filter::kCeil;
  return rounding == "round_prefer_ceil" ? Filter::kRoundHalfUp : Filter::kRoundHalfDown;
}

Resample resample_of(const Site& site, const Scaling& scaling) {
  const auto [in, out, times, over] = scaling;
  if (times == over) return {filter_of(site, scaling)};
  Resample resample{filter_of(site, scaling),
                    2 * over,
                    over - times,
                    2 * times,
                    site.attribute("cubic_coeff_a", -0.75F),
                    site.integer("exclude_outside", 0) != 0};
  const auto mode = site.attribute<std::string>("coordinate_transformation_mode",
                                                is_old(site) ? "asymmetric" : "half_pixel");
  if (mode == "asymmetric" || (mode == "pytorch_half_pixel" && out == 1)) {
    resample.start = 0;
  } else if (mode == "align_corners") {
    resample.step = in - 1;
    resample.start = 0;
    resample.divisor = std::max(out - 1, 1.0);
  } else if (mode == "tf_half_pixel_for_nn") {
    resample.start = over;
  } else if (mode == "half_pixel_symmetric") {
    resample.start += in * times - out * over;
  } else {
    site.require(mode == "half_pixel" || mode == "pytorch_half_pixel",
                 "resizes a part of the image");
  }
  return resample;
}

Value resize(Site& site) {
  const Image& image = site.image();
  site.require(site.attribute<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch",
               "fits the image into a box");
  const std::vector<Scaling> scaled = scalings(site);
  Shape shape = site.shape(image);
  Resize resize;
  for (size_t i = 0; i < scaled.size(); ++i) {
    if (!is_spatial(image.layout[i])) {
      site.require(scaled[i].out == scaled[i].in, "resizes channels or the batch");
      continue;
    }
    site.require(site.integer("antialias", 0) == 0 || scaled[i].times >= scaled[i].over,
                 "shrinks with antialiasing");
    resize.resample[axis_of(image.layout[i])] = resample_of(site, scaled[i]);
    shape.size[axis_of(image.layout[i])] = static_cast<int64_t>(scaled[i].out);
  }
  // Antialiasing leaves an enlargement alone, but for the taps that fall outside.
  for (Resample& resample : resize.resample) {
    resample.exclude_outside |= site.integer("antialias", 0) != 0;
  }
  return site.emit(resize, {image}, shape);
}

}  // namespace

Rules resize_rules() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace flatout::graph
