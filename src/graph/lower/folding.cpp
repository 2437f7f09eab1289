// Rules that evaluate nodes whose inputs are all constant: arithmetic on shapes and on weights.

#include <cmath>

#include "graph/lower/rules.h"
#include "graph/onnx/types.h"

namespace flatout::graph {
namespace {

// Weights may be large, but nothing may grow past this: a constant that follows the image's size
// would exhaust the memory.
constexpr int64_t kMaxGrowth = 1 << 20;

int64_t checked_count(const Site& site, const Ints& dims) {
  int64_t allowed = kMaxGrowth;
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.has(i)) allowed += site.constant(i).size();
  }
  const int64_t count = element_count(dims);
  site.require(count >= 0 && count <= allowed, "makes a constant as large as the image");
  return count;
}

Ints strides_of(const Ints& dims) {
  Ints strides(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) strides[i - 1] = strides[i] * dims[i];
  return strides;
}

// The tensor of `dims` that starts at `offset` in `from` and moves by `strides`.
Constant view(const Site& site, const Constant& from, const Ints& dims, const Ints& strides,
              int64_t offset = 0) {
  Ints indices(checked_count(site, dims), offset);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    int64_t rest = i;
    for (size_t axis = dims.size(); axis-- > 0; rest /= dims[axis]) {
      indices[i] += rest % dims[axis] * strides[axis];
    }
  }
  return from.picked(dims, indices);
}

Ints broadcast_dims(const Site& site, Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    site.require(a[i] == b[i] || a[i] == 1 || b[i] == 1);
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

Constant broadcast_constant(const Site& site, const Constant& from, const Ints& dims) {
  if (from.dims() == dims) return from;
  Ints own = from.dims();
  own.insert(own.begin(), dims.size() - own.size(), 1);
  Ints strides = strides_of(own);
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] == 1) strides[i] = 0;
  }
  return view(site, from, dims, strides);
}

// Holds every int64 exactly, on x86-64 and AArch64.
using Number = long double;
using Numbers = std::array<Number, 3>;

// `compute` is given one element of each operand, broadcast together.
template <class Compute>
Constant elementwise(const Site& site, std::vector<Constant> operands, bool gives_integers,
                     Compute compute) {
  site.require(operands.size() <= Numbers().size());
  Ints dims;
  for (const Constant& operand : operands) dims = broadcast_dims(site, dims, operand.dims());
  for (Constant& operand : operands) operand = broadcast_constant(site, operand, dims);
  Ints integers;
  std::vector<float> reals;
  for (int64_t i = 0; i < operands.front().size(); ++i) {
    Numbers x{};
    for (size_t k = 0; k < operands.size(); ++k) {
      const Constant& from = operands[k];
      x[k] = from.is_integer() ? static_cast<Number>(from.integer(i)) : from.real(i);
    }
    const Number result = compute(x);
    site.require(!gives_integers || (result >= -0x1p63L && result < 0x1p63L), "overflows");
    if (gives_integers) {
      integers.push_back(static_cast<int64_t>(result));
    } else {
      reals.push_back(static_cast<float>(result));
    }
  }
  return gives_integers ? Constant(dims, integers) : Constant(dims, reals);
}

std::vector<Constant> all_inputs(const Site& site) {
  std::vector<Constant> inputs{site.constant(0)};
  for (size_t i = 1; i < site.input_count(); ++i) inputs.push_back(site.constant(i));
  return inputs;
}

// The result has the type of input `typed_like`.
Rule math(size_t arity, Number (*compute)(Numbers), size_t typed_like = 0) {
  return [=](Site& site) -> Value {
    site.require(site.input_count() == arity, "has more inputs than flatout can fold");
    return elementwise(site, all_inputs(site), site.constant(typed_like).is_integer(), compute);
  };
}

Rule test(bool (*holds)(Numbers)) {
  return [=](Site& site) -> Value { return elementwise(site, all_inputs(site), true, holds); };
}

Value modulo(Site& site) {
  const bool follows_divisor = site.integer("fmod", 0) == 0;
  return elementwise(site, all_inputs(site), site.constant(0).is_integer(), [&](Numbers x) {
    const Number rest = std::fmod(x[0], x[1]);
    return follows_divisor && rest * x[1] < 0 ? rest + x[1] : rest;
  });
}

Value fold_cast(Site& site) {
  using enum ElementType;
  const Constant& from = site.constant(0);
  const bool like_integer = site.is<Constant>(1) && site.constant(1).is_integer();
  const auto to = type_with(
      kOnnxTypes, site.integer("to", code_of(kOnnxTypes, like_integer ? kInt64 : kFloat32)));
  if (to == kFloat32 || to == kFloat64) {
    return from.is_integer() ? Constant(from.dims(), *from.reals()) : from;
  }
  if (to == kBool) return elementwise(site, {from}, true, [](Numbers x) { return x[0] != 0; });
  const Ints values = from.integers();
  // Constants are held wide, so a cast that would wrap one round is not folded.
  const auto fits = [&](int64_t value) {
    const bool is_signed = to == kInt8 || to == kInt16;
    const int64_t count = int64_t{1} << std::min<int64_t>(8 * size_of(*to), 62);
    return Range{0, count}.shifted(is_signed ? -count / 2 : 0).contains(value);
  };
  site.require(
      to == kInt32 || to == kInt64 || (to && !is_real(*to) && std::ranges::all_of(values, fits)),
      "casts a constant to a narrow type");
  return Constant(from.dims(), values);
}

// The values, their scales and any zero points, shaped to be broadcast together.
std::vector<Constant> quantisation_operands(const Site& site) {
  std::vector<Constant> operands = all_inputs(site);
  const int64_t rank = std::ssize(operands[0].dims());
  for (size_t i = 1; i < operands.size(); ++i) {
    Ints dims;
    if (operands[i].size() != 1) {
      site.require(operands[i].dims().size() == 1, "is quantised in blocks");
      dims.assign(rank - site.wrapped(site.integer("axis", 1), rank), 1);
      dims[0] = operands[i].size();
    }
    operands[i] = operands[i].reshaped(dims);
  }
  return operands;
}

Value dequantise(Site& site) {
  return elementwise(site, quantisation_operands(site), false,
                     [](Numbers x) { return (x[0] - x[2]) * x[1]; });
}

Value fold_quantise(Site& site) {
  const Range levels = site.has(2) ? site.constant(2).type_range() : Range{0, 256};
  site.require(!levels.empty() && site.integer("output_dtype", 0) == 0,
               "quantises to an unusual type");
  return elementwise(site, quantisation_operands(site), true, [&](Numbers x) {
    const Number level = std::nearbyint(static_cast<float>(x[0]) / static_cast<float>(x[1])) + x[2];
    return std::clamp<Number>(level, levels.begin, levels.end - 1);
  });
}

// Of a list of sizes, as in the count of an unbiased variance.
Value product(Site& site) {
  const Constant& from = site.constant(0);
  site.require(from.is_integer() && from.dims().size() <= 1,
               "multiplies more than a list of sizes");
  Number total = 1;
  for (const int64_t factor : from.integers()) total *= factor;
  site.require(std::abs(total) < 0x1p63L, "overflows");
  return Constant(site.integer("keepdims", 1) == 0 ? Ints{} : Ints(from.dims().size(), 1),
                  Ints{static_cast<int64_t>(total)});
}

Value tile(Site& site) {
  const Constant& from = site.constant(0);
  const Ints counts = site.constant(1).integers();
  site.require(counts.size() == from.dims().size());
  const Ints own_strides = strides_of(from.dims());
  Ints dims;
  Ints strides;
  for (size_t i = 0; i < counts.size(); ++i) {
    dims.insert(dims.end(), {counts[i], from.dims()[i]});
    strides.insert(strides.end(), {0, own_strides[i]});
  }
  const Constant repeated = view(site, from, dims, strides);
  site.require(repeated.size() > 0);
  Ints joined;
  for (size_t i = 0; i < counts.size(); ++i) joined.push_back(counts[i] * from.dims()[i]);
  return repeated.reshaped(joined);
}

Value literal(Site& site) {
  site.require(site.node().attributes.size() == 1);
  const Attribute& value = site.node().attributes.begin()->second;
  if (const auto* one = std::get_if<int64_t>(&value)) return Constant({}, Ints{*one});
  if (const auto* one = std::get_if<float>(&value)) return Constant({}, std::vector{*one});
  if (const auto* list = std::get_if<Ints>(&value)) return Constant::list(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&value)) return Constant::list(*list);
  site.require(std::holds_alternative<Constant>(value), "is not made of plain numbers");
  return std::get<Constant>(value);
}

Value filled(Site& site) {
  const auto value = site.attribute("value", Constant::list(std::vector{0.0F}));
  site.require(value.size() == 1);
  const Ints dims = site.constant(0).integers();
  return view(site, value, dims, Ints(dims.size()));
}

Value expand(Site& site) {
  const Constant& from = site.constant(0);
  return broadcast_constant(site, from,
                            broadcast_dims(site, from.dims(), site.constant(1).integers()));
}

Value fold_reshape(Site& site) {
  const Constant& from = site.constant(0);
  const Ints dims = reshaped_dims(site, from.dims());
  site.require(element_count(dims) == from.size());
  return from.reshaped(dims);
}

Value fold_reordering(Site& site) {
  const Constant& from = site.constant(0);
  const Ints own_strides = strides_of(from.dims());
  Ints dims;
  Ints strides;
  for (const int64_t source : dimension_sources(site, from.dims())) {
    dims.push_back(source < 0 ? 1 : from.dims()[source]);
    strides.push_back(source < 0 ? 0 : own_strides[source]);
  }
  return view(site, from, dims, strides);
}

Value fold_slice(Site& site) {
  const Constant& from = site.constant(0);
  Ints strides = strides_of(from.dims());
  Ints dims;
  int64_t offset = 0;
  for (const Stretch& stretch : slice_stretches(site, from.dims())) {
    offset += stretch.start * strides[dims.size()];
    strides[dims.size()] *= stretch.step;
    dims.push_back(stretch.count);
  }
  return view(site, from, dims, strides, offset);
}

Value fold_gather(Site& site) {
  const Constant& from = site.constant(0);
  const Constant& picks = site.constant(1);
  const int64_t axis = site.wrapped(site.integer("axis", 0), std::ssize(from.dims()));
  const int64_t length = from.dims()[axis];
  const int64_t inner = strides_of(from.dims())[axis];
  Ints dims = from.dims();
  dims.insert(dims.erase(dims.begin() + axis), picks.dims().begin(), picks.dims().end());
  Ints indices(checked_count(site, dims));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t pick = site.wrapped(picks.integer(i / inner % picks.size()), length);
    indices[i] = (i / inner / picks.size() * length + pick) * inner + i % inner;
  }
  return from.picked(dims, indices);
}

Value fold_concat(Site& site) {
  const std::vector<Constant> parts = all_inputs(site);
  Ints dims = parts[0].dims();
  const int64_t axis = site.wrapped(site.integer("axis", 0), std::ssize(dims));
  const int64_t outer = element_count({dims.begin(), dims.begin() + axis});
  int64_t length = 0;
  for (const Constant& part : parts) {
    site.require(part.dims().size() == dims.size());
    length += dims[axis] = part.dims()[axis];
    site.require(part.dims() == dims);
  }
  dims[axis] = length;
  checked_count(site, dims);
  const auto join = [&](auto values, auto element) {
    for (int64_t run = 0; run < outer; ++run) {
      for (const Constant& part : parts) {
        const Range taken = Range{0, part.size()}.piece(run, outer);
        for (int64_t i = taken.begin; i < taken.end; ++i) values.push_back((part.*element)(i));
      }
    }
    return Constant(dims, std::move(values));
  };
  return parts[0].is_integer() ? join(Ints{}, &Constant::integer)
                               : join(std::vector<float>{}, &Constant::real);
}

}  // namespace

Rules folding_rules() {
  return {
      {"Constant", literal},
      {"ConstantOfShape", filled},
      {"Identity", [](Site& site) { return site.constant(0); }},
      {"Shape", [](Site& site) { return shape_constant(site, site.constant(0).dims()); }},
      {"Cast", fold_cast},
      {"CastLike", fold_cast},
      {"QuantizeLinear", fold_quantise},
      {"DequantizeLinear", dequantise},
      {"Expand", expand},
      {"Tile", tile},
      {"ReduceProd", product},
      {"Reshape", fold_reshape},
      {"Transpose", fold_reordering},
      {"Squeeze", fold_reordering},
      {"Unsqueeze", fold_reordering},
      {"Slice", fold_slice},
      {"Gather", fold_gather},
      {"Concat", fold_concat},
      {"Mod", modulo},
      {"Add", math(2, [](Numbers x) { return x[0] + x[1]; })},
      {"Sub", math(2, [](Numbers x) { return x[0] - x[1]; })},
      {"Mul", math(2, [](Numbers x) { return x[0] * x[1]; })},
      {"Div", math(2, [](Numbers x) { return x[0] / x[1]; })},
      {"Pow", math(2, [](Numbers x) { return std::pow(x[0], x[1]); })},
      {"Min", math(2, [](Numbers x) { return std::min(x[0], x[1]); })},
      {"Max", math(2, [](Numbers x) { return std::max(x[0], x[1]); })},
      {"Neg", math(1, [](Numbers x) { return -x[0]; })},
      {"Abs", math(1, [](Numbers x) { return std::abs(x[0]); })},
      {"Floor", math(1, [](Numbers x) { return std::floor(x[0]); })},
      {"Ceil", math(1, [](Numbers x) { return std::ceil(x[0]); })},
      {"Round", math(1, [](Numbers x) { return std::nearbyint(x[0]); })},
      {"Sqrt", math(1, [](Numbers x) { return std::sqrt(x[0]); })},
      {"Reciprocal", math(1, [](Numbers x) { return 1 / x[0]; })},
      {"Where", math(
                    3, [](Numbers x) { return x[0] != 0 ? x[1] : x[2]; }, 1)},
      {"Equal", test([](Numbers x) { return x[0] == x[1]; })},
      {"Less", test([](Numbers x) { return x[0] < x[1]; })},
      {"Greater", test([](Numbers x) { return x[0] > x[1]; })},
      {"Not", test([](Numbers x) { return x[0] == 0; })},
  };
}

}  // namespace flatout::graph
