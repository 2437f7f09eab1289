// Rules for tensors with one value for each channel: statistics, and what is made from them.

#include <ranges>

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

Value reshape_global(Site& site) {
  const Ints dims = reshaped_dims(site, site.dims(site.image()));
  site.require(!dims.empty());
  return with_dims(site, site.image(), dims);
}

Value flatten(Site& site) {
  const Ints dims = site.dims(site.image());
  const int64_t axis = site.integer("axis", 1);
  const auto split =
      axis == std::ssize(dims) ? dims.end() : dims.begin() + site.wrapped(axis, std::ssize(dims));
  return with_dims(site, site.image(),
                   {element_count({dims.begin(), split}), element_count({split, dims.end()})});
}

Value reorder_global(Site& site) {
  const Ints own = site.dims(site.image());
  Ints dims;
  for (const int64_t source : dimension_sources(site, own))
    dims.push_back(source < 0 ? 1 : own[source]);
  return with_dims(site, site.image(), dims);
}

Value general_product(Site& site) {
  site.require(site.integer("transA", 0) == 0 && site.image().layout == "NC");
  Image result = emit_product(site, site.image(), site.constant(1), site.integer("transB", 0) != 0);
  result = emit_function(site, result, Function::kMultiply, site.attribute("alpha", 1.0F));
  if (!site.has(2)) return result;
  std::vector<float> bias = *site.constant(2).reals();
  site.require(bias.size() == 1 || std::ssize(bias) == site.shape(result).channels);
  for (float& value : bias) value *= site.attribute("beta", 1.0F);
  return emit_with_constant(site, result, Function::kAdd, bias);
}

// Efficient channel attention slides one short filter along the channels.
Value convolve(Site& site) {
  static const Rule usual = window_rules().at("Conv");
  const Constant& filter = site.constant(1);
  if (filter.dims().size() != 3) return usual(site);
  constexpr int64_t kMostChannels = 2048;
  const int64_t channels = site.shape(site.image()).channels;
  const int64_t reach = filter.size() / 2;
  site.require(site.dims(site.image()) == Ints{1, 1, channels} && channels <= kMostChannels &&
               filter.dims() == Ints{1, 1, 2 * reach + 1} &&
               site.ints("pads") == Ints{reach, reach} &&
               site.attribute("strides", Ints{1}) == Ints{1} &&
               site.attribute("dilations", Ints{1}) == Ints{1});
  std::vector<float> matrix(channels * channels);
  for (int64_t out = 0; out < channels; ++out) {
    const Range inputs = Range{out - reach, out + reach + 1}.within({0, channels});
    for (int64_t in = inputs.begin; in < inputs.end; ++in)
      matrix[in * channels + out] = filter.real(in - out + reach);
  }
  const Image result =
      emit_product(site, site.image(), Constant({channels, channels}, std::move(matrix)), false);
  return emit_function(site, result, Function::kAdd, site.real("", 2, 0));
}

// What an Expand, a Tile or a ConstantOfShape gives for a tensor of `own`, if that has four
// dimensions.
std::optional<Ints> repeated_dims(const Site& site, Ints own) {
  Ints dims = site.constant(site.op() == "ConstantOfShape" ? 0 : 1).integers();
  if (dims.size() != 4 || own.size() > 4) return std::nullopt;
  own.insert(own.begin(), 4 - own.size(), 1);
  for (size_t i = 0; i < 4; ++i) {
    if (own[i] == 1) continue;
    if (dims[i] != 1 && (site.op() == "Tile" || dims[i] != own[i])) return std::nullopt;
    dims[i] = own[i];
  }
  return dims.front() == 1 ? std::optional(dims) : std::nullopt;
}

Size size_in(const Ints& dims, const Layout& layout) {
  return {dims[layout.find('Y')], dims[layout.find('X')]};
}

Value repeat(Site& site) {
  const Image& global = site.image();
  const std::optional<Ints> dims = repeated_dims(site, site.dims(global));
  const int64_t channels = site.shape(global).channels;
  const Layout layout = channels == 1 ? site.input_layout() : global.layout;
  site.require(dims && (layout == "NCYX" || layout == "NYXC") &&
               (*dims)[layout.find('C')] == channels);
  return emit_spread(site, global, layout, size_in(*dims, layout));
}

}  // namespace

Image with_dims(const Site& site, const Image& global, const Ints& dims) {
  const int64_t channels = site.shape(global).channels;
  site.require(element_count(dims) == channels);
  if (dims == Ints{1, channels, 1, 1}) return {global.node, "NCYX"};
  if (dims == Ints{1, 1, 1, channels}) return {global.node, "NYXC"};
  Layout layout(dims.size(), 'N');
  const auto place = std::ranges::find(dims | std::views::reverse, channels);
  site.require(place != dims.rend() || dims.empty(), "splits the channels");
  if (!dims.empty()) layout.rbegin()[place - dims.rbegin()] = 'C';
  return {global.node, layout};
}

Image emit_spread(Site& site, const Image& global, const Layout& layout, Size size) {
  const Resample everywhere{.step = 0};
  return site.emit(Resize{{everywhere, everywhere}}, {{global.node, layout}},
                   {site.shape(global).channels, size});
}

std::optional<std::vector<float>> uniform_values(const Constant& constant, const Layout& layout) {
  if (constant.dims().size() != 4 || layout.size() != 4 || constant.is_integer() ||
      constant.size() == 0)
    return std::nullopt;
  const auto axis = static_cast<int64_t>(layout.find('C'));
  const int64_t channels = constant.dims()[axis];
  const int64_t run = element_count({constant.dims().begin() + axis + 1, constant.dims().end()});
  std::vector<float> values(channels);
  for (int64_t c = 0; c < channels; ++c) values[c] = constant.real(c * run);
  for (int64_t i = 0; i < constant.size(); ++i) {
    if (constant.real(i) != values[i / run % channels]) return std::nullopt;
  }
  return values;
}

std::optional<Image> spread_constant(Site& site) {
  const bool fills = site.op() == "ConstantOfShape";
  const size_t shape_input = fills ? 0 : 1;
  if ((!fills && site.op() != "Expand" && site.op() != "Tile") || !site.has(shape_input) ||
      site.is_weight(shape_input))
    return std::nullopt;
  const Constant from =
      fills ? site.attribute("value", Constant::list(std::vector{0.0F})) : site.constant(0);
  const Layout& layout = site.input_layout();
  Ints own = from.dims();
  const std::optional<Ints> dims = repeated_dims(site, own);
  if (!dims || from.is_integer() || from.size() == 0 || size_in(*dims, layout) == Size{1, 1})
    return std::nullopt;
  own.insert(own.begin(), 4 - own.size(), 1);
  const int64_t channels = (*dims)[layout.find('C')];
  if (size_in(own, layout) != Size{1, 1} || channels < 1 || channels > kMaxAttribute)
    return std::nullopt;
  std::vector<float> values = *from.reals();
  values.resize(channels, from.real(0));
  return emit_spread(site, site.emit_global(Uniform{values}, {}, channels), layout,
                     size_in(*dims, layout));
}

Rules global_rules() {
  return {{"Reshape", reshape_global},
          {"Flatten", flatten},
          {"Transpose", reorder_global},
          {"Squeeze", reorder_global},
          {"Unsqueeze", reorder_global},
          {"Gemm", general_product},
          {"Conv", convolve},
          {"Expand", repeat},
          {"Tile", repeat}};
}

}  // namespace flatout::graph
