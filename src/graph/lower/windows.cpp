// Rules for convolutions and poolings.

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

// A list of `count` numbers from `least` up, which are all `least` if it is missing.
Ints bounded_list(const Site& site, std::string_view name, size_t count, int64_t least) {
  Ints list = site.ints(name);
  if (list.empty()) list.assign(count, least);
  site.require(list.size() == count);
  for (const int64_t value : list) site.require(least <= value && value <= kMaxAttribute);
  return list;
}

std::string auto_pad(const Site& site) { return site.attribute<std::string>("auto_pad", "NOTSET"); }

void split_padding(const Site& site, int64_t total, Window& window) {
  total = std::max<int64_t>(total, 0);
  window.pad_before = auto_pad(site) == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pad_after = total - window.pad_before;
}

PerAxis<Window> declared_windows(const Site& site, const Ints& kernel) {
  const Ints strides = bounded_list(site, "strides", 2, 1);
  const Ints dilations = bounded_list(site, "dilations", 2, 1);
  const Ints pads = auto_pad(site) == "VALID" ? Ints(4) : bounded_list(site, "pads", 4, 0);
  PerAxis<Window> windows;
  for (const Axis axis : kAxes) {
    windows[axis] = {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[axis + 2]};
    site.require(kernel[axis] >= 1 && windows[axis].span() <= kMaxAttribute);
  }
  return windows;
}

// The windows of a plain convolution or a pooling, and its output's size.
std::pair<PerAxis<Window>, Size> forward_windows(const Site& site, const Ints& kernel) {
  PerAxis<Window> windows = declared_windows(site, kernel);
  Size size = site.shape(site.planar_image()).size;
  for (const Axis axis : kAxes) {
    Window& window = windows[axis];
    if (auto_pad(site).starts_with("SAME")) {
      const int64_t last_start = round_down(size[axis] - 1, window.stride);
      split_padding(site, last_start + window.span() - size[axis], window);
    }
    size[axis] = window.output_size(size[axis], site.integer("ceil_mode", 0) != 0);
  }
  return {windows, size};
}

Ints kernel_of(const Site& site, const Constant& weights) {
  site.require(weights.dims().size() == 4 && weights.size() > 0);
  return {weights.dims()[2], weights.dims()[3]};
}

// Checks that the weights suit the input.
int64_t groups_of(const Site& site, const Constant& weights, bool transposed) {
  const int64_t groups = site.integer("group", 1);
  site.require(groups >= 1 && weights.dims()[0] % groups == 0);
  const int64_t takes = transposed ? weights.dims()[0] : weights.dims()[1] * groups;
  const int64_t given = site.shape(site.image()).channels;
  if (takes != given) site.give_up(fmt::format("takes {} channels and is given {}", takes, given));
  return groups;
}

std::vector<float> bias_of(const Site& site, int64_t channels, int64_t repeats) {
  site.require(channels * repeats <= kMaxAttribute, "has too many channels");
  std::vector<float> bias(channels * repeats);
  if (!site.has(2)) return bias;
  site.require(site.constant(2).size() == channels);
  const SharedFloats given = site.constant(2).reals();
  for (int64_t c = 0; c < channels; ++c) std::fill_n(&bias[c * repeats], repeats, (*given)[c]);
  return bias;
}

Value conv(Site& site) {
  const Constant& weights = site.constant(1);
  const auto [windows, size] = forward_windows(site, kernel_of(site, weights));
  const int64_t channels = weights.dims()[0];
  return site.emit(Conv{windows, groups_of(site, weights, false), weights.reals(),
                        bias_of(site, channels, 1), std::nullopt},
                   {site.image()}, {channels, size});
}

Value conv_transpose(Site& site) {
  const PerAxis<Window> original = transposed_windows(site);
  const Constant& weights = site.constant(1);
  const int64_t groups = groups_of(site, weights, true);
  const int64_t channels = weights.dims()[1] * groups;
  const Size input = site.shape(site.image()).size;
  DepthToSpace spread;
  PerAxis<Window> windows;
  Size coarse{};
  Size fine{};
  Size size{};
  for (const Axis axis : kAxes) {
    const Window& from = original[axis];
    size[axis] = from.source(input[axis] - 1, from.kernel - 1) + 1 - from.pad_after;
    coarse[axis] = ceil_div(from.pad_before + size[axis], from.stride);
    fine[axis] = coarse[axis] * from.stride;
    spread.block[axis] = from.stride;
    const int64_t kernel = ceil_div(from.span(), from.stride);
    windows[axis] = {.kernel = kernel, .pad_before = kernel - 1};
  }
  const Conv plain{windows, groups, weights.reals(), bias_of(site, channels, spread.area()),
                   original};
  site.require(weights.dims()[0] * weights.dims()[1] * spread.area() <= kMaxElements / plain.taps(),
               "is too large");
  Image result = site.emit(plain, {site.image()}, {channels * spread.area(), coarse});
  result = site.emit(spread, {result}, {channels, fine});
  return emit_pad(site, result, {-original[kY].pad_before, -original[kX].pad_before}, size);
}

Rule foreign_conv(size_t weights_input) {
  return [=](Site& site) -> Value {
    site.require(!site.any<Summary>(), "takes a parameter that depends on the pixels");
    const Constant& weights = site.constant(weights_input);
    const auto [windows, size] = forward_windows(site, kernel_of(site, weights));
    return site.emit(Foreign{windows, {}}, {site.image()}, {weights.dims()[0], size});
  };
}

Value pool(Site& site) {
  const auto [windows, size] = forward_windows(site, bounded_list(site, "kernel_shape", 2, 1));
  const Shape shape{site.shape(site.image()).channels, size};
  if (site.op() == "LpPool") return site.emit(Foreign{windows, {}}, {site.image()}, shape);
  Pool::Kind kind = Pool::Kind::kMax;
  if (site.op() == "AveragePool") {
    const bool counts_padding = site.integer("count_include_pad", 0) != 0;
    kind = counts_padding ? Pool::Kind::kAverageWithPadding : Pool::Kind::kAverage;
  }
  return site.emit(Pool{kind, windows}, {site.image()}, shape);
}

}  // namespace

PerAxis<Window> transposed_windows(const Site& site) {
  PerAxis<Window> windows = declared_windows(site, kernel_of(site, site.constant(1)));
  const Size input = site.shape(site.planar_image()).size;
  const Ints extra = bounded_list(site, "output_padding", 2, 0);
  const Ints asked = site.ints("output_shape");
  site.require(asked.size() != 1);
  for (const Axis axis : kAxes) {
    Window& window = windows[axis];
    if (!asked.empty() || auto_pad(site).starts_with("SAME")) {
      const int64_t full = (input[axis] - 1) * window.stride + window.span() + extra[axis];
      const int64_t size = asked.empty() ? input[axis] * window.stride : asked.end()[axis - 2];
      site.require(size >= 1);
      split_padding(site, full - size, window);
      window.pad_after = full - size - window.pad_before;
    }
    window.pad_after -= extra[axis];
  }
  return windows;
}

Rules window_rules() {
  return {
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"ConvInteger", foreign_conv(1)},
      {"QLinearConv", foreign_conv(3)},
      {"MaxPool", pool},
      {"AveragePool", pool},
      {"LpPool", pool},
  };
}

}  // namespace flatout::graph
