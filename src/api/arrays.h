#pragma once

#include "core/tensor.h"
#include "flatout/flatout.h"
#include "image/image.h"

// The caller's arrays as tensors and as images. All throw UsageError.
namespace flatout::api {

// Null, if the array has gaps or is misaligned.
const std::byte* dense_data(const Array& array);
// A view, if it has dense data.
Tensor tensor_of(const Array& array);
Array array_of(const Tensor& tensor);

image::ImageInfo info_of(Type type, const std::vector<int64_t>& shape);
// Copies `rows` of an image, which come out dense.
void copy_rows(const Array& image, Range rows, std::byte* to);
// Room for that many of an image's rows.
Tensor rows_for(const image::ImageInfo& info, int64_t rows);

}  // namespace flatout::api
