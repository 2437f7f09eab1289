// Layers that slide a window over each channel alone: depthwise convolution and pooling.

#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

class WindowLayer : public RowLayer {
 protected:
  // With a `weight_stride` of 0, all taps have the same weights.
  WindowLayer(const LayerSpec& spec, const PerAxis<graph::Window>& window, int64_t weight_stride)
      : RowLayer(spec), weight_stride_(weight_stride), window_(window) {}

  // For one plane of the pixels from `at` on, whose windows have the same taps inside the input.
  virtual void reduce(const Windows& windows, Size at, int64_t plane, Worker& worker) const = 0;

 private:
  void compute(int64_t y, Range columns, const Workspace& /*workspace*/,
               Worker& worker) const final {
    const auto& [down, across] = window_;
    const Ring& in = in_ring(worker.rings);
    const Ring& out = out_ring(worker.rings);
    const Range width{0, stage().input_size[kX]};
    const Range rows = down.taps_in(y, {0, stage().input_size[kY]});
    const Range inside = across.outputs_inside(width).within(columns);
    for (int64_t x = columns.begin; x < columns.end;) {
      const Range taps = across.taps_in(x, width);
      worker.taps.clear();
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        for (int64_t j = taps.begin; j < taps.end; ++j) {
          worker.taps.push_back({in.at(down.source(y, i), 0, across.source(x, j)),
                                 (i * across.kernel + j) * weight_stride_});
        }
      }
      Windows windows{worker.taps, 0, across.stride * lanes(), out.at(y, 0, x),
                      inside.contains(x) ? inside.size() : 1};
      for (int64_t plane = 0; plane < out.planes; ++plane) {
        reduce(windows, {y, x}, plane, worker);
        windows.offset += in.plane_stride();
        windows.out += out.plane_stride();
      }
      x += windows.count;
    }
  }

  int64_t weight_stride_;
  PerAxis<graph::Window> window_;
};

class DepthwiseConv : public WindowLayer {
 public:
  DepthwiseConv(const LayerSpec& spec, const graph::Conv& conv)
      : WindowLayer(spec, conv.window, spec.kernels.lanes),
        ceiling_(take_ceiling()),
        taps_(conv.taps()) {}

  Needs needs() const override { return {out_planes() * (taps_ + 2) * kMaxLanes}; }

  // For each plane: a vector for each tap, then the bias, then the slope.
  void take_memory(float* memory) override { weights_ = memory; }

  void pack_weights(Team& /*team*/) const override {
    const graph::SharedFloats plain = std::get<graph::Conv>(stage().op).plain_weights();
    for (const ConvChannel& channel : stage().channels) {
      const auto [plane, lane] = std::div(channel.filter, lanes());
      for (int64_t tap = 0; tap < taps_; ++tap) {
        vector(plane, tap)[lane] = channel.gain * (*plain)[channel.filter * taps_ + tap];
      }
      vector(plane, taps_)[lane] = channel.bias;
      vector(plane, taps_ + 1)[lane] = channel.slope;
    }
  }

 private:
  float* vector(int64_t plane, int64_t index) const {
    return weights_ + (plane * (taps_ + 2) + index) * lanes();
  }
  void reduce(const Windows& windows, Size /*at*/, int64_t plane,
              Worker& /*worker*/) const override {
    kernels().weighted_sum(windows, vector(plane, 0),
                           {vector(plane, taps_), vector(plane, taps_ + 1),
                            ceiling_ == nullptr ? nullptr : ceiling_ + plane * lanes()});
  }

  const float* ceiling_;
  int64_t taps_;
  float* weights_ = nullptr;
};

class PoolLayer : public WindowLayer {
 public:
  PoolLayer(const LayerSpec& spec, const graph::Pool& pool)
      : WindowLayer(spec, pool.window, 0), pool_(pool) {}

  Needs needs() const override { return {.scratch = int64_t{3} * kMaxLanes}; }

 private:
  using Kind = graph::Pool::Kind;

  void reduce(const Windows& windows, Size at, int64_t /*plane*/, Worker& worker) const override {
    if (pool_.kind == Kind::kMax) return kernels().maximum(windows);
    int64_t divisor = std::ssize(windows.taps);
    if (pool_.kind == Kind::kAverageWithPadding)
      divisor = padded_taps(kY, at) * padded_taps(kX, at);
    float* bias = std::fill_n(worker.scratch, lanes(), 1 / static_cast<float>(divisor));
    float* slope = std::fill_n(bias, lanes(), 0.0F);
    std::fill_n(slope, lanes(), 1.0F);
    kernels().weighted_sum(windows, worker.scratch, {bias, slope});
  }

  // With ceil_mode, the last window may reach past the padding too.
  int64_t padded_taps(Axis axis, Size at) const {
    const graph::Window& window = pool_.window[axis];
    return window
        .taps_in(at[axis], {-window.pad_before, stage().input_size[axis] + window.pad_after})
        .size();
  }

  graph::Pool pool_;
};

}  // namespace

std::unique_ptr<Layer> make_depthwise_conv(const LayerSpec& spec) {
  return std::make_unique<DepthwiseConv>(spec, std::get<graph::Conv>(spec.stages[spec.index].op));
}

std::unique_ptr<Layer> make_pool(const LayerSpec& spec) {
  return std::make_unique<PoolLayer>(spec, std::get<graph::Pool>(spec.stages[spec.index].op));
}

}  // namespace flatout::stream::cpu
