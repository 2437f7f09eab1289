#pragma once

#include "core/pixels.h"
#include "core/tensor.h"
#include "graph/graph.h"

namespace flatout::engines {

// One item of a float32 tensor of images, in any order of dimensions. The tensor must outlive it.
class TensorPixels : public PixelSource, public PixelSink {
 public:
  TensorPixels(const Tensor& tensor, const graph::Layout& layout, int64_t item = 0);

  void await(int64_t /*row_end*/) override {}
  void read(int64_t y, Range columns, Samples to) const override;
  void write(int64_t y, Range columns, Samples from) override;
  void finished(Rect /*area*/) override {}

  // Fills the tensor from the part of `source` that starts at `origin`, which may lie outside it.
  void fill_from(PixelSource& source, Size origin);
  // Writes `area` of an image in which the tensor's first pixel lies at `origin`.
  void write_to(PixelSink& sink, Size origin, Rect area);

 private:
  float* at(int64_t channel, int64_t y, int64_t x) const {
    return data_ + channel * channel_stride_ + y * strides_[kY] + x * strides_[kX];
  }
  // Valid until the next call.
  Samples samples(int64_t y, int64_t x);

  float* data_;
  Shape shape_{.channels = 1};
  Size strides_{};
  int64_t channel_stride_ = 0;
  std::vector<float*> channels_;
};

}  // namespace flatout::engines
