// Layers that slide a window over each channel alone: depthwise convolution and pooling.

#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

class WindowLayer : public RowLayer {
 protected:
  WindowLayer(const LayerSpec& spec, const PerAxis<graph::Window>& window)
      : RowLayer(spec), window_(window) {}

  // Pixels from `at` on whose windows have the same taps inside the input.
  struct Run {
    Size at;
    int64_t plane;
    std::span<const Tap> taps;
    int64_t stride;
    float* out;
    int64_t count;
  };
  virtual const float* weight(int64_t plane, int64_t tap, const Worker& worker) const = 0;
  virtual void reduce(const Run& run, Worker& worker) const = 0;

 private:
  void compute(int64_t y, Range columns, const Workspace& workspace, Worker& worker) const final {
    const auto& [down, across] = window_;
    const Range width{0, stage().input_size[kX]};
    const Range rows = down.taps_in(y, {0, stage().input_size[kY]});
    const Range inside = across.outputs_inside(width).within(columns);
    for (int64_t x = columns.begin; x < columns.end;) {
      const int64_t count = inside.contains(x) ? inside.size() : 1;
      const Range taps = across.taps_in(x, width);
      for (int64_t plane = 0; plane < out_planes(); ++plane) {
        worker.taps.clear();
        for (int64_t i = rows.begin; i < rows.end; ++i) {
          for (int64_t j = taps.begin; j < taps.end; ++j) {
            worker.taps.push_back(
                {in_ring(workspace).at(down.source(y, i), plane, across.source(x, j)),
                 weight(plane, i * across.kernel + j, worker)});
          }
        }
        reduce({{y, x},
                plane,
                worker.taps,
                across.stride * lanes(),
                out_ring(workspace).at(y, plane, x),
                count},
               worker);
      }
      x += count;
    }
  }

  PerAxis<graph::Window> window_;
};

class DepthwiseConv : public WindowLayer {
 public:
  DepthwiseConv(const LayerSpec& spec, const graph::Conv& conv)
      : WindowLayer(spec, conv.window), taps_(conv.taps()) {}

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
  const float* weight(int64_t plane, int64_t tap, const Worker& /*worker*/) const override {
    return vector(plane, tap);
  }
  void reduce(const Run& run, Worker& /*worker*/) const override {
    kernels().weighted_sum(run.taps, run.stride, vector(run.plane, taps_),
                           vector(run.plane, taps_ + 1), run.out, run.count);
  }

  int64_t taps_;
  float* weights_ = nullptr;
};

class PoolLayer : public WindowLayer {
 public:
  PoolLayer(const LayerSpec& spec, const graph::Pool& pool)
      : WindowLayer(spec, pool.window), pool_(pool) {}

  Needs needs() const override { return {.scratch = int64_t{3} * kMaxLanes}; }

 private:
  using Kind = graph::Pool::Kind;

  const float* weight(int64_t /*plane*/, int64_t /*tap*/, const Worker& worker) const override {
    return worker.scratch;
  }

  void reduce(const Run& run, Worker& worker) const override {
    if (pool_.kind == Kind::kMax) {
      return kernels().maximum(run.taps, run.stride, run.out, run.count);
    }
    int64_t divisor = std::ssize(run.taps);
    if (pool_.kind == Kind::kAverageWithPadding) {
      divisor = padded_taps(kY, run.at) * padded_taps(kX, run.at);
    }
    float* bias = std::fill_n(worker.scratch, lanes(), 1 / static_cast<float>(divisor));
    float* slope = std::fill_n(bias, lanes(), 0.0F);
    std::fill_n(slope, lanes(), 1.0F);
    kernels().weighted_sum(run.taps, run.stride, bias, slope, run.out, run.count);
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
