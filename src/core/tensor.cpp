#include "core/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/pages.h"

namespace flatout {
namespace {

uint16_t to_half(double value) {
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return 0x7e00;
  if (magnitude >= 65520) return sign | 0x7c00;
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  // The leading bit of the fraction carries into the exponent, as rounding up does.
  const auto fraction = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | static_cast<uint16_t>(((exponent + 14) << 10) + fraction);
}

struct Half {
  explicit Half(double value) : bits(to_half(value)) {}
  explicit operator double() const { return from_half(bits); }
  uint16_t bits;
};

struct Bfloat {
  explicit Bfloat(double value) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = static_cast<uint16_t>((wide + 0x7fff + (wide >> 16 & 1)) >> 16);
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

template <class Element>
double load(const std::byte* from) {
  return static_cast<double>(*reinterpret_cast<const Element*>(from));
}

template <class Element>
void store(std::byte* to, double value) {
  if constexpr (std::is_integral_v<Element>) {
    using Limits = std::numeric_limits<Element>;
    // The largest 64-bit values round up as doubles, out of their own range.
    const double most = std::min(static_cast<double>(Limits::max()), 0x1p63 - 1024);
    value = std::isnan(value) ? 0 : std::clamp<double>(std::round(value), Limits::min(), most);
  }
  *reinterpret_cast<Element*>(to) = static_cast<Element>(value);
}

struct Traits {
  std::string_view name;
  int64_t size;
  double (*load)(const std::byte*);
  void (*store)(std::byte*, double);
};

template <class Element>
constexpr Traits traits_for(std::string_view name) {
  return {name, sizeof(Element), load<Element>, store<Element>};
}

constexpr PerType<Traits> kTraits{
    traits_for<float>("float32"),   traits_for<Half>("float16"),    traits_for<Bfloat>("bfloat16"),
    traits_for<double>("float64"),  traits_for<int8_t>("int8"),     traits_for<uint8_t>("uint8"),
    traits_for<int16_t>("int16"),   traits_for<uint16_t>("uint16"), traits_for<int32_t>("int32"),
    traits_for<uint32_t>("uint32"), traits_for<int64_t>("int64"),   traits_for<uint64_t>("uint64"),
    traits_for<uint8_t>("bool"),
};

// How many runs of bytes lie before `axis`, and how long one position of it is.
std::pair<int64_t, int64_t> runs_around(const Tensor& tensor, size_t axis) {
  const auto at = tensor.dims.begin() + static_cast<int64_t>(axis);
  return {static_cast<int64_t>(count_of({tensor.dims.begin(), at})),
          static_cast<int64_t>(count_of({at + 1, tensor.dims.end()})) * size_of(tensor.type)};
}

}  // namespace

std::string_view name_of(ElementType type) { return code_of(kTraits, type).name; }
int64_t size_of(ElementType type) { return code_of(kTraits, type).size; }

float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

double count_of(const Dims& dims) {
  double count = 1;
  for (const int64_t dim : dims) count *= static_cast<double>(dim);
  return count;
}

std::string format_dims(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) {
    text += (text.empty() ? "" : "x") + (dim < 0 ? "?" : std::to_string(dim));
  }
  return text.empty() ? "scalar" : text;
}

Tensor Tensor::zeros(ElementType type, Dims dims) {
  constexpr int64_t kLeastMapped = 1 << 20;
  constexpr std::align_val_t kAlignment{64};
  Tensor tensor{type, std::move(dims)};
  // XNNPACK may read a little past the end.
  const int64_t bytes = tensor.bytes() + 64;
  if (bytes >= kLeastMapped) {
    const auto pages = std::make_shared<Pages>(bytes / 4);
    return view(type, tensor.dims, pages, pages->data());
  }
  tensor.data = {static_cast<std::byte*>(operator new(bytes, kAlignment)),
                 [](std::byte* data) { operator delete(data, kAlignment); }};
  std::memset(tensor.data.get(), 0, bytes);
  return tensor;
}

Tensor Tensor::view(ElementType type, Dims dims, const std::shared_ptr<void>& owner, void* data) {
  return {type, std::move(dims), {owner, static_cast<std::byte*>(data)}};
}

double Tensor::at(int64_t index) const {
  const Traits traits = code_of(kTraits, type);
  return traits.load(data.get() + index * traits.size);
}

void Tensor::set(int64_t index, double value) const {
  const Traits traits = code_of(kTraits, type);
  if (type == ElementType::kBool) value = value == 0 ? 0 : 1;
  traits.store(data.get() + index * traits.size, value);
}

Tensor Tensor::as(ElementType other) const {
  if (other == type) return *this;
  Tensor converted = zeros(other, dims);
  for (int64_t i = 0, end = count(); i < end; ++i) converted.set(i, at(i));
  return converted;
}

Tensor Tensor::clone() const {
  Tensor copy = zeros(type, dims);
  std::copy_n(data.get(), bytes(), copy.data.get());
  return copy;
}

void copy_positions(const Tensor& from, int64_t from_first, const Tensor& to, int64_t to_first,
                    size_t axis, int64_t count) {
  const auto [runs, bytes] = runs_around(from, axis);
  for (int64_t run = 0; run < runs; ++run) {
    std::copy_n(from.data.get() + (run * from.dims[axis] + from_first) * bytes, count * bytes,
                to.data.get() + (run * to.dims[axis] + to_first) * bytes);
  }
}

Tensor stack(std::span<const Tensor> parts, size_t axis) {
  const Tensor& first = parts.front();
  if (parts.size() == 1) return first;
  const int64_t each = first.dims[axis];
  Dims dims = first.dims;
  dims[axis] *= std::ssize(parts);
  Tensor whole = Tensor::zeros(first.type, dims);
  for (int64_t i = 0; i < std::ssize(parts); ++i)
    copy_positions(parts[i], 0, whole, i * each, axis, each);
  return whole;
}

Tensor slice(const Tensor& whole, size_t axis, int64_t index) {
  Dims dims = whole.dims;
  dims[axis] = 1;
  Tensor part = Tensor::zeros(whole.type, dims);
  copy_positions(whole, index, part, 0, axis, 1);
  return part;
}

}  // namespace flatout
