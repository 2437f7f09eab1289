#include "api/arrays.h"

#include <cstring>

#include "core/error.h"
#include "image/codec.h"
#include "pipeline/samples.h"

namespace flatout::api {
namespace {

static_assert(static_cast<int>(Type::kBool) == static_cast<int>(ElementType::kBool));
ElementType element_of(Type type) { return static_cast<ElementType>(type); }

void require_sound(const Array& array) {
  if (std::ranges::any_of(array.shape, [](int64_t size) { return size < 0; }) ||
      (!array.strides.empty() && array.strides.size() != array.shape.size()) ||
      (array.data == nullptr && count_of(array.shape) > 0))
    throw UsageError("an array needs data, sizes from 0 up, and a stride for each or for none");
}

// The bytes of the dimensions from `axis` on, if they lie densely.
std::optional<int64_t> dense_bytes(const Array& array, size_t axis) {
  int64_t bytes = size_of(element_of(array.type));
  for (size_t i = array.shape.size(); i-- > axis; bytes *= array.shape[i]) {
    if (!array.strides.empty() && array.shape[i] > 1 && array.strides[i] != bytes)
      return std::nullopt;
  }
  return bytes;
}

// With a constant size, each copy is one instruction.
template <size_t kBytes>
void gather(const Array& array, size_t axis, const std::byte* from, std::byte*& to) {
  const int64_t stride = array.strides[axis];
  if (axis + 1 < array.shape.size()) {
    for (int64_t i = 0; i < array.shape[axis]; ++i)
      gather<kBytes>(array, axis + 1, from + i * stride, to);
    return;
  }
  std::byte* next = to;
  for (int64_t i = array.shape[axis]; i > 0; --i, from += stride, next += kBytes)
    std::memcpy(next, from, kBytes);
  to = next;
}

// Copies the dimensions from `axis` on, and moves `to` past them.
void copy_from(const Array& array, size_t axis, const std::byte* from, std::byte*& to) {
  if (const auto bytes = dense_bytes(array, axis)) {
    to = std::copy_n(from, *bytes, to);
    return;
  }
  constexpr std::array kGatherers{gather<1>, gather<2>, gather<4>, gather<8>};
  kGatherers[std::countr_zero(static_cast<uint64_t>(size_of(element_of(array.type))))](array, axis,
                                                                                       from, to);
}

}  // namespace

const std::byte* dense_data(const Array& array) {
  require_sound(array);
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(array.data) % size_of(element_of(array.type)) == 0;
  return is_aligned && dense_bytes(array, 0) ? static_cast<const std::byte*>(array.data) : nullptr;
}

Tensor tensor_of(const Array& array) {
  const ElementType type = element_of(array.type);
  if (dense_data(array) != nullptr)
    return Tensor::view(type, array.shape, array.owner, const_cast<void*>(array.data));
  Tensor copy = Tensor::zeros(type, array.shape);
  std::byte* to = copy.data.get();
  copy_from(array, 0, static_cast<const std::byte*>(array.data), to);
  return copy;
}

Array array_of(const Tensor& tensor) {
  return {static_cast<Type>(tensor.type), tensor.dims, tensor.data.get(), {}, tensor.data};
}

image::ImageInfo info_of(Type type, const std::vector<int64_t>& shape) {
  if (shape.size() < 2 || shape.size() > 3 || std::ranges::min(shape) < 1)
    throw UsageError("an image is rows x columns, or rows x columns x bands, and this is {}",
                     format_dims(shape));
  const int64_t bands = shape.size() == 3 ? shape[2] : 1;
  if (std::max(shape[0], shape[1]) > image::kMaxSide || bands > image::kMaxBands)
    throw UsageError("an image of {} is past the limits of {} pixels a side and {} bands",
                     format_dims(shape), image::kMaxSide, image::kMaxBands);
  using enum image::SampleType;
  for (const image::SampleType sample : {kUint8, kUint16, kInt16, kFloat32}) {
    if (pipeline::element_type(sample) == element_of(type))
      return {{shape[0], shape[1]}, bands, false, sample};
  }
  throw UsageError("an image is uint8, uint16, int16 or float32, and this is {}",
                   name_of(element_of(type)));
}

void copy_rows(const Array& image, Range rows, std::byte* to) {
  require_sound(image);
  const int64_t stride =
      image.strides.empty() ? dense_bytes(image, 1).value() : image.strides.front();
  for (int64_t y = rows.begin; y < rows.end; ++y)
    copy_from(image, 1, static_cast<const std::byte*>(image.data) + y * stride, to);
}

Tensor rows_for(const image::ImageInfo& info, int64_t rows) {
  return Tensor::zeros(pipeline::element_type(info.type), {rows, info.size[kX], info.bands});
}

}  // namespace flatout::api
