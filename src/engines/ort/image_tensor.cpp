#include "engines/ort/image_tensor.h"

#include "core/pages.h"

namespace flatout::engines::ort {
namespace {

// Finds the samples of a tensor in any order of dimensions.
class Walker {
 public:
  Walker(const Tensor& tensor, const graph::Layout& layout) : data_(tensor.data.get()) {
    int64_t stride = 1;
    for (size_t i = layout.size(); i-- > 0; stride *= tensor.dims[i]) {
      if (layout[i] == 'Y') strides_[kY] = stride;
      if (layout[i] == 'X') strides_[kX] = stride;
      if (layout[i] != 'C') continue;
      channel_stride_ = stride;
      channels_.resize(tensor.dims[i]);
    }
  }

  // Valid until the next call.
  Samples at(int64_t y, int64_t x) {
    for (int64_t c = 0; c < std::ssize(channels_); ++c) {
      channels_[c] = data_ + c * channel_stride_ + y * strides_[kY] + x * strides_[kX];
    }
    return {channels_, strides_[kX]};
  }

 private:
  float* data_;
  Size strides_{};
  int64_t channel_stride_ = 0;
  std::vector<float*> channels_{nullptr};
};

}  // namespace

Tensor read_tensor(PixelSource& source, Rect area, int64_t channels, const graph::Layout& layout) {
  const Shape shape{channels, {area[kY].size(), area[kX].size()}};
  const auto pages = std::make_shared<Pages>(channels * shape.size[kY] * shape.size[kX]);
  Tensor tensor{graph::dims_in(layout, shape), {pages, pages->data()}};
  source.await(area[kY].end);
  Walker walker(tensor, layout);
  for (int64_t y = 0; y < shape.size[kY]; ++y) {
    source.read(area[kY].begin + y, area[kX], walker.at(y, 0));
  }
  return tensor;
}

void write_tensor(const Tensor& tensor, const graph::Layout& layout, Size origin, Rect area,
                  PixelSink& sink) {
  sink.await(area[kY].end);
  Walker walker(tensor, layout);
  for (int64_t y = area[kY].begin; y < area[kY].end; ++y) {
    sink.write(y, area[kX], walker.at(y - origin[kY], area[kX].begin - origin[kX]));
  }
}

}  // namespace flatout::engines::ort
