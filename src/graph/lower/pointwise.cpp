// Rules for activations and broadcast arithmetic.

#include <cmath>
#include <numbers>
#include <span>

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

using enum Function;

Image widened(Site& site, const Image& image, int64_t channels) {
  const Shape shape = site.shape(image);
  if (shape.channels == channels) return image;
  site.require(shape.channels == 1, "combines different numbers of channels");
  return site.emit(Channels{Ints(channels)}, {image}, {channels, shape.size});
}

void require_channelwise(const Site& site, const Ints& dims, const Layout& layout) {
  site.require(dims.size() <= layout.size());
  const Layout roles = layout.substr(layout.size() - dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    site.require(dims[i] == 1 || roles[i] == 'C', "holds a value for each position in the image");
  }
}

// The values of a constant that is broadcast over `image`: one, or one for each channel.
std::vector<float> channel_values(const Site& site, const Image& image, const Constant& constant) {
  Ints dims = constant.dims();
  if (site.opset() < 7 && dims.size() == 1 && !image.layout.empty() &&
      (site.op() == "PRelu" || site.integer("axis", 0) == 1)) {
    dims.resize(image.layout.size() - 1, 1);
  }
  site.require(constant.size() > 0);
  require_channelwise(site, dims, image.layout);
  return *constant.reals();
}

// One number that sums up the image has no layout of its own, so it takes that of a list.
Image laid_out_for(Site& site, const Image& image, const Constant& constant) {
  Ints dims = constant.dims();
  if (!site.is_global(image) || site.shape(image).channels > 1 || constant.size() < 2 ||
      std::ranges::max(dims) != constant.size())
    return image;
  dims.insert(dims.begin(), std::max(dims.size(), image.layout.size()) - dims.size(), 1);
  return with_dims(site, widened(site, image, constant.size()), dims);
}

// The one whose layout and size the other takes when they are broadcast.
const Image& leading(const Site& site, const Image& first, const Image& second) {
  const auto weight = [&](const Image& image) {
    return std::tuple(!site.is_global(image), image.layout.size(), site.shape(image).channels);
  };
  return weight(second) > weight(first) ? second : first;
}

Image broadcast(Site& site, Image image, const Image& like, int64_t channels) {
  if (!site.is_global(image)) return widened(site, image, channels);
  require_channelwise(site, site.dims(image), like.layout);
  image = widened(site, {image.node, like.layout}, channels);
  return site.is_global(like) ? image
                              : emit_spread(site, image, like.layout, site.shape(like).size);
}

// Any operator that works on each element alone, with its inputs broadcast.
Value foreign_elementwise(Site& site) {
  std::vector<Image> images;
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.is<Image>(i)) images.push_back(site.image(i));
  }
  Image like = images.front();
  for (const Image& image : images) like = Image(leading(site, like, image));
  Shape shape = site.shape(like);
  for (Image& image : images) {
    shape.channels = std::max(shape.channels, site.shape(image).channels);
    image = broadcast(site, image, like, site.shape(image).channels);
  }
  Foreign foreign;
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (!site.is<Constant>(i)) continue;
    const std::vector<float> values = channel_values(site, like, site.constant(i));
    foreign.parameters.insert(foreign.parameters.end(), values.begin(), values.end());
    shape.channels = std::max(shape.channels, std::ssize(values));
  }
  return site.emit(foreign, images, shape);
}

// `reversed` is the same function with its operands exchanged. Takes any number of inputs.
Rule arithmetic(Function function, std::optional<Function> reversed) {
  return [=](Site& site) -> Value {
    const size_t first = site.first_image();
    if (site.any<Summary>() || (first > 0 && !reversed)) return foreign_elementwise(site);
    Image result = site.image(first);
    for (size_t i = 0; i < site.input_count(); ++i) {
      if (i == first) continue;
      if (site.is<Constant>(i)) result = laid_out_for(site, result, site.constant(i));
      result = site.is<Image>(i)
                   ? emit_with_image(site, result, function, site.image(i))
                   : emit_with_constant(site, result, i < first ? reversed.value() : function,
                                        channel_values(site, result, site.constant(i)));
    }
    if (site.op() != "Mean") return result;
    return emit_function(site, result, kDivide, static_cast<float>(site.input_count()));
  };
}

struct Term {
  Function function;
  float operand = 0;
};

Image chain(Site& site, std::initializer_list<Term> terms) {
  Image result = site.image();
  for (const Term term : terms) result = emit_function(site, result, term.function, term.operand);
  return result;
}

// The input times a function of itself.
Image gated(Site& site, const Image& gate) {
  return emit_with_image(site, gate, kMultiply, site.image());
}

Rule single(Function function, float operand = 0) {
  return [=](Site& site) -> Value { return chain(site, {{function, operand}}); };
}

Rule with_alpha(Function function, float otherwise) {
  return [=](Site& site) -> Value {
    return chain(site, {{function, site.attribute("alpha", otherwise)}});
  };
}

Image hard_sigmoid(Site& site, float slope, float offset) {
  return chain(site, {{kMultiply, slope}, {kAdd, offset}, {kMax, 0}, {kMin, 1}});
}

Value clip(Site& site) {
  if (site.any<Summary>() || site.is<Image>(1) || site.is<Image>(2))
    return foreign_elementwise(site);
  return chain(site,
               {{kMax, site.real("min", 1, -INFINITY)}, {kMin, site.real("max", 2, INFINITY)}});
}

Value gelu(Site& site) {
  if (site.attribute<std::string>("approximate", "none") == "none") {
    const float root_half = std::sqrt(0.5F);
    return gated(site, chain(site, {{kMultiply, root_half}, {kErf}, {kAdd, 1}, {kMultiply, 0.5}}));
  }
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const float twice = 2 * std::sqrt(2 / std::numbers::pi_v<float>);
  Image gate = emit_function(site, gated(site, site.image()), kMultiply, 0.044715F * twice);
  gate = gated(site, emit_function(site, gate, kAdd, twice));
  return gated(site, emit_function(site, gate, kSigmoid));
}

Value power(Site& site) {
  if (site.is<Constant>(1) && site.constant(1).size() == 1) {
    const float exponent = site.constant(1).real(0);
    if (exponent == 0.5F) return chain(site, {{kSqrt}});
    if (exponent == 1) return site.image();
    if (exponent == 2) return gated(site, site.image());
    if (exponent == 3) return gated(site, gated(site, site.image()));
    if (exponent == -1) return chain(site, {{kDivideInto, 1}});
    if (exponent == -0.5F) return chain(site, {{kSqrt}, {kDivideInto, 1}});
    if (exponent != std::round(exponent))
      return chain(site, {{kLog}, {kMultiply, exponent}, {kExp}});
    if (exponent != 0 && std::fmod(exponent, 2) == 0)
      return chain(site, {{kAbs}, {kLog}, {kMultiply, exponent}, {kExp}});
  }
  return foreign_elementwise(site);
}

Value batch_norm(Site& site) {
  const Image& image = site.planar_image();
  const int64_t channels = site.shape(image).channels;
  site.require(site.integer("training_mode", 0) == 0, "was exported in training mode");
  for (size_t i = 1; i <= 4; ++i) site.require(site.constant(i).size() == channels);
  const double epsilon = site.attribute("epsilon", 1e-5F);
  std::vector<float> gain(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double deviation = std::sqrt(site.constant(4).real(c) + epsilon);
    gain[c] = static_cast<float>(site.constant(1).real(c) / deviation);
  }
  Image result = emit_with_constant(site, image, kSubtract, *site.constant(3).reals());
  result = emit_with_constant(site, result, kMultiply, gain);
  return emit_with_constant(site, result, kAdd, *site.constant(2).reals());
}

Value scale_image(Site& site) {
  const std::vector<float> bias = site.attribute("bias", std::vector{0.0F});
  site.require(!bias.empty());
  return emit_with_constant(
      site, emit_function(site, site.planar_image(), kMultiply, site.attribute("scale", 1.0F)),
      kAdd, bias);
}

Value cast(Site& site) {
  enum : uint8_t { kFloat32 = 1, kUint8 = 2, kInt32 = 6, kInt64 = 7 };
  const int64_t to = site.integer("to", 0);
  const Node& given = site.nodes()[site.image().node];
  const bool holds_positions =
      is_argmax(given.op) &&
      (to == kInt32 || to == kInt64 ||
       (to == kUint8 && site.nodes()[given.inputs.front()].shape.channels <= 256));
  if (to == kFloat32 || holds_positions) return site.image();
  return foreign_elementwise(site);
}

// Images are float up to the first node that may make another type.
bool may_be_integer(const Site& site, const Image& image) {
  return std::ranges::any_of(std::span(site.nodes()).first(image.node + 1), [](const Node& node) {
    return is_argmax(node.op) || std::holds_alternative<Foreign>(node.op);
  });
}

// Takes only the type of its second input.
Value cast_like(Site& site) {
  if (!site.is<Image>(0)) return Constant(site.constant(0).dims(), *site.constant(0).reals());
  const bool is_to_integer = site.is<Image>(1)
                                 ? may_be_integer(site, site.image(1))
                                 : site.is<Constant>(1) && site.constant(1).is_integer();
  return is_to_integer ? emit_foreign(site, site.image(), site.shape(site.image()).channels)
                       : site.image();
}

// Its scales are one number, or a list along `axis`.
Value quantise(Site& site) {
  const bool per_axis = site.is<Constant>(1) && site.constant(1).size() > 1;
  site.require(!per_axis || site.role(site.image(), site.integer("axis", 1)) == 'C',
               "holds a value for each position in the image");
  return emit_foreign(site, site.image(), site.shape(site.image()).channels);
}

Rules activation_rules() {
  return {
      {"Relu", single(kMax, 0)},
      {"LeakyRelu", with_alpha(kPRelu, 0.01F)},
      {"Elu", with_alpha(kElu, 1)},
      {"Sigmoid", single(kSigmoid)},
      {"Tanh", single(kTanh)},
      {"Softplus", single(kSoftplus)},
      {"Clip", clip},
      {"Gelu", gelu},
      {"Selu",
       [](Site& site) {
         return chain(site, {{kElu, site.attribute("alpha", 1.6732632F)},
                             {kMultiply, site.attribute("gamma", 1.050701F)}});
       }},
      {"Celu",
       [](Site& site) {
         const float alpha = site.attribute("alpha", 1.0F);
         return chain(site, {{kDivide, alpha}, {kElu, 1}, {kMultiply, alpha}});
       }},
      {"HardSigmoid",
       [](Site& site) {
         return hard_sigmoid(site, site.attribute("alpha", 0.2F), site.attribute("beta", 0.5F));
       }},
      {"HardSwish", [](Site& site) { return gated(site, hard_sigmoid(site, 1.0F / 6, 0.5F)); }},
      {"Swish",
       [](Site& site) {
         return gated(site, chain(site, {{kMultiply, site.attribute("alpha", 1.0F)}, {kSigmoid}}));
       }},
      {"Mish", [](Site& site) { return gated(site, chain(site, {{kSoftplus}, {kTanh}})); }},
      {"Softsign",
       [](Site& site) { return gated(site, chain(site, {{kAbs}, {kAdd, 1}, {kDivideInto, 1}})); }},
  };
}

}  // namespace

Image emit_with_constant(Site& site, Image image, Function function, std::vector<float> values) {
  if (values.size() > 1) image = widened(site, image, std::ssize(values));
  const Shape shape = site.shape(image);
  values.resize(shape.channels, values.front());
  return site.emit(Pointwise{function, std::move(values)}, {image}, shape);
}

Image emit_with_image(Site& site, Image first, Function function, Image second) {
  const Image like = leading(site, first, second);
  const int64_t channels = std::max(site.shape(first).channels, site.shape(second).channels);
  first = broadcast(site, first, like, channels);
  second = broadcast(site, second, like, channels);
  return site.emit(Pointwise{function, {}}, {first, second}, {channels, site.shape(like).size});
}

Image emit_function(Site& site, const Image& image, Function function, float operand) {
  return emit_with_constant(site, image, function, {operand});
}

Image emit_foreign(Site& site, const Image& image, int64_t channels) {
  return site.emit(Foreign{}, {image}, {channels, site.shape(image).size});
}

Rules pointwise_rules() {
  Rules rules{
      {"Add", arithmetic(kAdd, kAdd)},
      {"Sum", arithmetic(kAdd, kAdd)},
      {"Mean", arithmetic(kAdd, kAdd)},
      {"Sub", arithmetic(kSubtract, kSubtractFrom)},
      {"Mul", arithmetic(kMultiply, kMultiply)},
      {"Div", arithmetic(kDivide, kDivideInto)},
      {"Min", arithmetic(kMin, kMin)},
      {"Max", arithmetic(kMax, kMax)},
      {"PRelu", arithmetic(kPRelu, std::nullopt)},
      {"Abs", single(kAbs)},
      {"Neg", single(kMultiply, -1)},
      {"Reciprocal", single(kDivideInto, 1)},
      {"Sqrt", single(kSqrt)},
      {"Exp", single(kExp)},
      {"Log", single(kLog)},
      {"Erf", single(kErf)},
      {"Pow", power},
      {"BatchNormalization", batch_norm},
      {"ImageScaler", scale_image},
      {"Cast", cast},
      {"CastLike", cast_like},
      {"QuantizeLinear", quantise},
      {"DequantizeLinear", quantise},
  };
  rules.merge(activation_rules());
  // Steps and comparisons stay with ONNX Runtime on purpose: other rounding would flip them.
  for (const char* op : {"Floor",       "Ceil",
                         "Round",       "Sign",
                         "Mod",         "ThresholdedRelu",
                         "Shrink",      "Where",
                         "Equal",       "Less",
                         "And",         "Greater",
                         "Or",          "GreaterOrEqual",
                         "LessOrEqual", "Xor",
                         "Not",         "IsNaN",
                         "IsInf",       "Sin",
                         "Cos",         "Tan",
                         "Asin",        "Acos",
                         "Atan",        "Sinh",
                         "Cosh",        "Asinh",
                         "Acosh",       "Atanh"}) {
    rules[op] = foreign_elementwise;
  }
  return rules;
}

}  // namespace flatout::graph
