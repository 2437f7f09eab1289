// Rules for operators that move values without computing.

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

Image pick_channels(Site& site, const std::vector<Image>& images, Ints picks) {
  const Shape shape{std::ssize(picks), site.shape(images.front()).size};
  return site.emit(Channels{std::move(picks)}, images, shape);
}

Ints counting(int64_t start, int64_t count, int64_t step = 1) {
  Ints numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = start + i * step;
  return numbers;
}

void require_channel_axis(const Site& site, const Image& image) {
  site.require(site.role(image, site.integer("axis", 0)) == 'C',
               "works along another axis than the channels");
}

// Planes of constants, as large as `like`.
Image planes(Site& site, const std::vector<float>& values, const Image& like) {
  const Image uniform = site.emit_global(Uniform{values}, {}, std::ssize(values));
  return emit_spread(site, uniform, like.layout, site.shape(like).size);
}

Image concatenated(Site& site, const std::vector<Image>& images) {
  int64_t channels = 0;
  for (const Image& image : images) channels += site.shape(image).channels;
  site.require(channels <= kMaxAttribute, "has too many channels");
  return pick_channels(site, images, counting(0, channels));
}

Value concat(Site& site) {
  const Image& like = site.image(site.first_image());
  require_channel_axis(site, like);
  std::vector<Image> images;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const auto values =
        site.is<Constant>(i) ? uniform_values(site.constant(i), like.layout) : std::nullopt;
    const bool fits =
        values && site.constant(i).dims() ==
                      dims_in(like.layout, {std::ssize(*values), site.shape(like).size});
    images.push_back(fits ? planes(site, *values, like) : site.image(i));
  }
  return concatenated(site, images);
}

Image pad_channels(Site& site, const Image& image, int64_t before, int64_t after) {
  site.require(std::min(before, after) >= 0 && std::max(before, after) <= kMaxAttribute,
               "crops channels");
  const float value = site.real("value", 2, 0);
  std::vector<Image> parts{image};
  if (before > 0) parts.insert(parts.begin(), planes(site, std::vector(before, value), image));
  if (after > 0) parts.push_back(planes(site, std::vector(after, value), image));
  return concatenated(site, parts);
}

Value split(Site& site) {
  require_channel_axis(site, site.image());
  const int64_t channels = site.shape(site.image()).channels;
  const int64_t parts = std::ssize(site.node().outputs);
  Ints sizes = site.ints("split", 1);
  if (sizes.empty()) {
    for (const Range part : cut({0, channels}, ceil_div(channels, parts))) {
      sizes.push_back(part.size());
    }
  }
  site.require(std::ssize(sizes) == parts);
  std::vector<Image> outputs;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    site.require(size >= 1 && size <= channels - start);
    outputs.push_back(pick_channels(site, {site.image()}, counting(start, size)));
    site.set_output(outputs.size() - 1, outputs.back());
    start += size;
  }
  return outputs.front();
}

Value gather(Site& site) {
  const int64_t axis = site.wrapped(site.integer("axis", 0), std::ssize(site.image().layout));
  const char role = site.role(site.image(), axis);
  const Constant& indices = site.constant(1);
  site.require(!is_spatial(role) && indices.dims().size() <= 1, "picks rows or columns");
  Image result = site.image();
  Ints picks = indices.integers();
  for (int64_t& pick : picks) {
    pick = site.wrapped(pick, role == 'C' ? site.shape(result).channels : 1);
  }
  site.require(role == 'C' || picks.size() == 1, "makes a batch");
  if (role == 'C') result = pick_channels(site, {result}, picks);
  if (indices.dims().empty()) result.layout.erase(axis, 1);
  return result;
}

Value slice(Site& site) {
  Image result = site.image();
  const std::vector<Stretch> stretches = slice_stretches(site, site.dims(result));
  Size before{};
  Size cropped{};
  Size kept{};
  Pool every_nth;
  for (size_t i = 0; i < stretches.size(); ++i) {
    const auto [start, step, count, named] = stretches[i];
    const char role = result.layout[i];
    if (role == 'N') site.require(count == 1);
    if (role == 'C' && named) result = pick_channels(site, {result}, counting(start, count, step));
    if (!is_spatial(role)) continue;
    site.require(step > 0, "flips the image");
    before[axis_of(role)] = -start;
    cropped[axis_of(role)] = (count - 1) * step + 1;
    kept[axis_of(role)] = count;
    every_nth.window[axis_of(role)].stride = step;
  }
  result = emit_pad(site, result, before, cropped);
  if (every_nth == Pool{}) return result;
  return site.emit(every_nth, {result}, {site.shape(result).channels, kept});
}

Value pad(Site& site) {
  Image image = site.image();
  const Ints pads = site.ints("pads", 1);
  const Ints axes = site.has(3) ? site.ints("axes", 3) : counting(0, std::ssize(image.layout));
  site.require(pads.size() == 2 * axes.size());
  const auto name = site.attribute<std::string>("mode", "constant");
  site.require(name == "constant" || name == "edge" || name == "reflect",
               "pads with the opposite side of the image");
  using Mode = Border::Mode;
  const Mode repeating = name == "edge" ? Mode::kEdge : Mode::kReflect;
  const Mode mode = name == "constant" ? Mode::kConstant : repeating;

  Size before{};
  Size size = site.shape(image).size;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [least, most] = std::minmax(pads[i], pads[i + axes.size()]);
    const char role = site.role(image, axes[i]);
    if (!is_spatial(role)) {
      if (least == 0 && most == 0) continue;
      site.require(role == 'C' && mode == Mode::kConstant, "pads channels or the batch");
      image = pad_channels(site, image, pads[i], pads[i + axes.size()]);
      continue;
    }
    site.require(-kMaxAttribute <= least && most <= kMaxAttribute, "pads too much");
    site.require(mode == Mode::kConstant || least >= 0 || most <= 0, "crops and pads at once");
    if (mode == Mode::kReflect && most >= size[axis_of(role)]) {
      site.reject_size("mirrors more than there is");
    }
    before[axis_of(role)] = pads[i];
    size[axis_of(role)] += least + most;
  }
  return emit_pad(site, image, before, size, mode, site.real("value", 2, 0));
}

Value rearrange_blocks(Site& site) {
  Shape shape = site.shape(site.planar_image());
  const int64_t side = site.integer("blocksize", 0);
  site.require(side >= 1 && side <= kMaxAttribute);
  const Blocks blocks{{side, side}, site.attribute<std::string>("mode", "DCR") == "CRD"};
  if (site.op() == "DepthToSpace") {
    site.require(shape.channels % blocks.area() == 0);
    shape = {shape.channels / blocks.area(), {shape.size[kY] * side, shape.size[kX] * side}};
    return site.emit(DepthToSpace{blocks}, {site.image()}, shape);
  }
  if (shape.size[kY] % side != 0 || shape.size[kX] % side != 0) {
    site.reject_size(fmt::format("needs a size in multiples of {}", side));
  }
  shape = {shape.channels * blocks.area(), {shape.size[kY] / side, shape.size[kX] / side}};
  return site.emit(SpaceToDepth{blocks}, {site.image()}, shape);
}

// Only the names of the dimensions change: how pixels are stored is each engine's own affair.
Value reorder_dimensions(Site& site) {
  const Image& image = site.image();
  Ints dims = site.dims(image);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (is_spatial(image.layout[i])) dims[i] = 0;  // Never squeezed away, even at one pixel.
  }
  std::string spare;
  for (const char role : {'N', 'C'}) {
    if (!image.layout.contains(role)) spare += role;
  }
  Layout layout;
  for (const int64_t source : dimension_sources(site, dims)) {
    site.require(source >= 0 || !spare.empty(), "gives the image more than four dimensions");
    layout += source >= 0 ? image.layout[source] : spare.front();
    if (source < 0) spare.erase(0, 1);
  }
  return Image{image.node, layout};
}

Value shape_of(Site& site) { return shape_constant(site, site.dims(site.image())); }

Value unchanged(Site& site) { return site.image(); }

}  // namespace

Image emit_pad(Site& site, const Image& image, Size before, Size size, Border::Mode mode,
               float value) {
  return site.emit(Pad{{Border{mode, before[kY]}, Border{mode, before[kX]}}, value}, {image},
                   {site.shape(image).channels, size});
}

Rules arrangement_rules() {
  return {
      {"Concat", concat},
      {"Split", split},
      {"Gather", gather},
      {"Slice", slice},
      {"Pad", pad},
      {"DepthToSpace", rearrange_blocks},
      {"SpaceToDepth", rearrange_blocks},
      {"Transpose", reorder_dimensions},
      {"Squeeze", reorder_dimensions},
      {"Unsqueeze", reorder_dimensions},
      {"Shape", shape_of},
      {"Identity", unchanged},
      {"Dropout", unchanged},
  };
}

}  // namespace flatout::graph
