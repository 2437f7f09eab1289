#pragma once

#include "stream/cpu/layers/layer.h"

namespace flatout::stream::cpu {

// What dense convolutions share: how their results are laid out in vectors, and where they go.
// A convolution works in its own positions, which are the stage's divided by its block.
class ConvLayer : public Layer {
 public:
  explicit ConvLayer(const LayerSpec& spec);

 protected:
  const graph::Conv& conv() const { return std::get<graph::Conv>(stage().op); }
  // The planes of a block's first pixel, then of its second, and so on.
  int64_t out_vectors() const { return out_planes() * stage().block[kY] * stage().block[kX]; }
  // Null for a lane past the last channel.
  const ConvChannel* channel_at(int64_t lane) const { return stage().channel_at(lane, lanes()); }
  const float* bias(int64_t vector) const { return &bias_[vector * lanes()]; }
  const float* slope(int64_t vector) const { return &slope_[vector * lanes()]; }
  // The output vectors, in runs of nearly equal width that one product can make.
  std::vector<Range> cut_into_panels(int64_t widest) const;

  // Whether some of the input has passed a rectifier, and so is worth searching for zeros.
  bool reads_zeros() const { return reads_zeros_; }

  Rect own_area(Rect area) const {
    return {area[kY].coarser(stage().block[kY]), area[kX].coarser(stage().block[kX])};
  }
  Rect stage_area(Rect own) const;
  float* out_at(const Ring& ring, int64_t vector, int64_t y, int64_t x) const;
  int64_t out_stride() const { return lanes() * stage().block[kX]; }
  void finish_area(Rect own, const Rings& rings) const;
  // Queues what making `own` will write, and what finishing it will read.
  void prefetch_output(Rect own, const Workspace& workspace, PrefetchList& list) const;

  // Copies pixels first, first + stride, ... of a row to `to`, with zeros for those outside
  // `valid`. `row` is where pixel valid.begin is.
  void gather(const float* row, Range valid, int64_t first, int64_t stride, int64_t count,
              float* to) const;

 private:
  Floats bias_;
  Floats slope_;
  bool reads_zeros_;
};

}  // namespace flatout::stream::cpu
