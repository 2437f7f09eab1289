#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace flatout {

enum class ElementType : uint8_t {
  kFloat32,
  kFloat16,
  kBfloat16,
  kFloat64,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kBool,
};

// What some format or library calls each ElementType, in their order.
template <class Code>
using PerType = std::array<Code, static_cast<size_t>(ElementType::kBool) + 1>;

template <class Code, class Key>
std::optional<ElementType> type_with(const PerType<Code>& codes, const Key& code) {
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == code) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

template <class Code>
Code code_of(const PerType<Code>& codes, ElementType type) {
  return codes[static_cast<size_t>(type)];
}

std::string_view name_of(ElementType type);
int64_t size_of(ElementType type);
inline bool is_real(ElementType type) { return type <= ElementType::kFloat64; }

float from_half(uint16_t bits);

using Dims = std::vector<int64_t>;

// As a double, so that no shape overflows it.
double count_of(const Dims& dims);
// "1x3x224x224", with "?" for a negative size.
std::string format_dims(const Dims& dims);

// Dense and row-major. Copies share their data.
struct Tensor {
  ElementType type = ElementType::kFloat32;
  Dims dims;
  std::shared_ptr<std::byte> data;

  static Tensor zeros(ElementType type, Dims dims);
  // `data` stays valid while `owner` lives.
  static Tensor view(ElementType type, Dims dims, const std::shared_ptr<void>& owner, void* data);

  int64_t count() const { return static_cast<int64_t>(count_of(dims)); }
  int64_t bytes() const { return count() * size_of(type); }
  float* floats() const { return reinterpret_cast<float*>(data.get()); }

  double at(int64_t index) const;
  // Rounds to the nearest value that the type has.
  void set(int64_t index, double value) const;
  // This tensor itself, if it has that type already.
  Tensor as(ElementType other) const;
  Tensor clone() const;
};

using Tensors = std::vector<Tensor>;

// Copies `count` positions of `axis` between tensors that differ only along it.
void copy_positions(const Tensor& from, int64_t from_first, const Tensor& to, int64_t to_first,
                    size_t axis, int64_t count);
// `parts`, all of one type and shape, joined along `axis`.
Tensor stack(std::span<const Tensor> parts, size_t axis);
// Position `index` of `axis`, which keeps a size of 1.
Tensor slice(const Tensor& whole, size_t axis, int64_t index);

}  // namespace flatout
