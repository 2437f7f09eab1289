#include "engines/tensor_pixels.h"

namespace flatout::engines {

TensorPixels::TensorPixels(const Tensor& tensor, const graph::Layout& layout, int64_t item)
    : data_(tensor.floats()) {
  int64_t stride = 1;
  for (size_t i = layout.size(); i-- > 0; stride *= tensor.dims[i]) {
    if (layout[i] == 'N') {
      data_ += item * stride;
    } else if (layout[i] == 'C') {
      channel_stride_ = stride;
      shape_.channels = tensor.dims[i];
    } else {
      const Axis axis = layout[i] == 'Y' ? kY : kX;
      strides_[axis] = stride;
      shape_.size[axis] = tensor.dims[i];
    }
  }
}

void TensorPixels::read(int64_t y, Range columns, Samples to) const {
  const int64_t row = std::clamp<int64_t>(y, 0, shape_.size[kY] - 1);
  const int64_t last = shape_.size[kX] - 1;
  for (int64_t c = 0; c < shape_.channels; ++c) {
    const float* from = at(c, row, 0);
    float* out = to.channels[c];
    for (int64_t x = columns.begin; x < columns.end; ++x, out += to.stride) {
      *out = from[std::clamp<int64_t>(x, 0, last) * strides_[kX]];
    }
  }
}

void TensorPixels::write(int64_t y, Range columns, Samples from) {
  for (int64_t c = 0; c < shape_.channels; ++c) {
    float* out = at(c, y, columns.begin);
    const float* values = from.channels[c];
    for (int64_t i = 0; i < columns.size(); ++i) out[i * strides_[kX]] = values[i * from.stride];
  }
}

void TensorPixels::fill_from(PixelSource& source, Size origin) {
  source.await(origin[kY] + shape_.size[kY]);
  for (int64_t y = 0; y < shape_.size[kY]; ++y) {
    source.read(origin[kY] + y, shape_.extent(kX).shifted(origin[kX]), samples(y, 0));
  }
}

void TensorPixels::write_to(PixelSink& sink, Size origin, Rect area) {
  sink.await(area[kY].end);
  for (int64_t y = area[kY].begin; y < area[kY].end; ++y) {
    sink.write(y, area[kX], samples(y - origin[kY], area[kX].begin - origin[kX]));
  }
}

Samples TensorPixels::samples(int64_t y, int64_t x) {
  channels_.resize(shape_.channels);
  for (int64_t c = 0; c < shape_.channels; ++c) channels_[c] = at(c, y, x);
  return {channels_, strides_[kX]};
}

}  // namespace flatout::engines
