#include "graph/rewrites.h"

#include <cmath>

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

OnnxNodes resize_by_scales(const Site& site) {
  const Ints dims = site.dims(site.image());
  const Ints sizes = site.ints("sizes", 3);
  const bool scales_follow_roi = site.op() == "Resize" && site.opset() >= 11;
  std::vector<float> scales = site.reals("scales", scales_follow_roi ? 2 : 1);
  const Ints axes = site.ints("axes");
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t dim = dims[axes.empty() ? i : site.wrapped(axes[i], std::ssize(dims))];
    scales.push_back(static_cast<float>(sizes[i]) / static_cast<float>(dim));
  }
  for (const float scale : scales) {
    // Any other ratio holds at this size alone, as 35 to 71 does in a U-Net.
    const float factor = std::max(scale, 1 / scale);
    if (factor != std::round(factor)) return {};
  }
  Replacement nodes(site.node());
  std::vector<std::string> inputs = site.node().inputs;
  inputs.resize(scales_follow_roi ? 2 : 1);
  inputs.push_back(nodes.constant(Constant::list(scales)));
  nodes.add(site.op(), inputs, site.node().attributes);
  return nodes.finish();
}

OnnxNodes slice_by_margins(const Site& site) {
  const Ints dims = site.dims(site.image());
  const std::vector<Stretch> stretches = slice_stretches(site, dims);
  Ints starts;
  Ints ends;
  Ints axes;
  Ints steps;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    const auto [start, step, count, named] = stretches[axis];
    if (!named) continue;
    const int64_t end = start + count * step;
    // Half or less, from one side, is a share of the image rather than what margins leave.
    const bool is_share = 2 * count * step <= dims[axis] && (start == 0 || end >= dims[axis]);
    if (is_share && is_spatial(site.role(site.image(), axis))) return {};
    starts.push_back(start);
    ends.push_back(end >= dims[axis] ? INT64_MAX : std::max<int64_t>(end, -1) - dims[axis]);
    axes.push_back(axis);
    steps.push_back(step);
  }
  Replacement nodes(site.node());
  std::vector<std::string> inputs{site.node().inputs[0]};
  if (site.opset() < 10) {
    nodes.add("Slice", inputs, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  } else {
    for (const Ints& list : {starts, ends, axes, steps}) {
      inputs.push_back(nodes.constant(Constant::list(list)));
    }
    nodes.add("Slice", inputs);
  }
  return nodes.finish();
}

OnnxNodes transpose_by_pads(const Site& site) {
  const PerAxis<Window> windows = transposed_windows(site);
  Ints pads(4);
  Ints extra(2);
  for (const Axis axis : kAxes) {
    pads[axis] = windows[axis].pad_before;
    pads[axis + 2] = std::max<int64_t>(windows[axis].pad_after, 0);
    extra[axis] = pads[axis + 2] - windows[axis].pad_after;
  }
  auto attributes = site.node().attributes;
  attributes.erase("output_shape");
  attributes.erase("auto_pad");
  attributes["pads"] = pads;
  attributes["output_padding"] = extra;
  Replacement nodes(site.node());
  nodes.add(site.op(), site.node().inputs, attributes);
  return nodes.finish();
}

OnnxNodes concat_with_planes(const Site& site) {
  const size_t image = site.first_image();
  const Layout& layout = site.image(image).layout;
  Replacement nodes(site.node());
  std::vector<std::string> inputs = site.node().inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (site.is<Constant>(i))
      inputs[i] =
          nodes.planes(uniform_values(site.constant(i), layout).value(), inputs[image], layout);
  }
  nodes.add(site.op(), inputs, site.node().attributes);
  return nodes.finish();
}

}  // namespace

OnnxNodes with_relative_size(const Site& site) {
  if (site.op() == "Resize" || site.op() == "Upsample") return resize_by_scales(site);
  if (site.op() == "Slice") return slice_by_margins(site);
  if (site.op() == "ConvTranspose") return transpose_by_pads(site);
  if (site.op() == "Concat") return concat_with_planes(site);
  return {};
}

OnnxNodes as_global_pooling(const Site& site) {
  if (site.op() != "AveragePool" && site.op() != "MaxPool") return {};
  const Size size = site.shape(site.planar_image()).size;
  const Ints pads = site.ints("pads");
  if (site.ints("kernel_shape") != Ints{size[kY], size[kX]} || pads != Ints(pads.size()) ||
      site.attribute<std::string>("auto_pad", "").starts_with("SAME")) {
    return {};
  }
  // At the bottom of a small U-Net, 2x2 max pooling covers everything by chance.
  if (site.op() == "MaxPool" && size == Size{2, 2}) return {};
  Replacement nodes(site.node());
  nodes.add("Global" + site.op(), {site.node().inputs[0]});
  return nodes.finish();
}

OnnxNodes as_operators(const View::Rearrangement& rearrangement, const OnnxNode& last) {
  const auto& [source, source_layout, gathered, picks, spread, layout] = rearrangement;
  Replacement nodes(last);
  std::string x = nodes.transposed(source, source_layout, "NCYX");
  if (gathered > 1) x = nodes.add("SpaceToDepth", {x}, {{"blocksize", gathered}});
  int64_t next = 0;
  if (!std::ranges::all_of(picks, [&](int64_t pick) { return pick == next++; })) {
    x = nodes.picked(x, "NCYX", picks);
  }
  if (spread > 1) x = nodes.add("DepthToSpace", {x}, {{"blocksize", spread}});
  nodes.transposed(x, "NCYX", layout);
  return nodes.finish();
}

}  // namespace flatout::graph
