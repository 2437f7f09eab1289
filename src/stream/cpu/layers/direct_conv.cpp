// Any dense or grouped convolution, as a matrix product over the input rows where they lie.

#include "stream/cpu/layers/conv_layer.h"
#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

class DirectConv : public ConvLayer, public RowMaker {
 public:
  explicit DirectConv(const LayerSpec& spec)
      : ConvLayer(spec), ceiling_(out_vectors() == out_planes() ? take_ceiling() : nullptr) {
    constexpr int64_t kFloatsPerTask = 32768;
    const int64_t vectors = std::max(std::ssize(in_planes()) * conv().taps() / 2, out_vectors());
    widest_ = std::clamp<int64_t>(round_down(kFloatsPerTask / (vectors * lanes()), 24), 24, 192);

    // A panel multiplies all the planes of its groups, so narrow groups get narrow panels.
    const int64_t group_vectors = std::max<int64_t>(1, group_outputs() / lanes());
    const int64_t widest_panel = conv().groups == 1 ? kMaxPanel : group_vectors;
    for (const Range panel : cut_into_panels(std::min(widest_panel, kernels().widest_panel))) {
      const Range planes = planes_for(panel);
      const Range rows{conv().taps() * in_planes()[planes.begin].channels.begin,
                       conv().taps() * in_planes()[planes.end - 1].channels.end};
      panels_.push_back({panel, planes, rows, weight_floats_});
      weight_floats_ += rows.size() * panel.size() * lanes();
      panel_vectors_ = std::max(panel_vectors_, panel.size());
    }
  }

  Traits traits() const override {
    Traits traits = Layer::traits();
    traits.alignment = stage().block;
    traits.granule_rows = stage().block[kY];
    return traits;
  }

  Needs needs() const override {
    return {round_up(weight_floats_, kMaxLanes),
            std::ssize(in_planes()) * conv().taps() * widest_ * kMaxLanes};
  }

  void take_memory(float* memory) override {
    weights_ = memory;
    zeros_ = Floats(widest_ * lanes());
  }

  void pack_weights(Team& team) const override {
    const graph::SharedFloats plain = conv().plain_weights();
    team.for_each(std::ssize(panels_), [&](int64_t index, int) { pack(panels_[index], *plain); });
  }

  void run(Rect area, Workspace& workspace) const override {
    workspace.for_each_piece(
        own_area(area), widest_,
        [&](int64_t y, Range columns, Worker& worker) { compute(y, columns, worker); });
  }

  // Only where its own positions are the stage's.
  void make_row(int64_t y, Range columns, const Workspace& /*workspace*/,
                Worker& worker) const override {
    for_each_part(columns, widest_, [&](Range part) { compute(y, part, worker); });
  }

 private:
  struct Panel {
    Range vectors;
    Range planes;
    Range rows;  // Among the operand's channels.
    int64_t offset = 0;
  };

  void compute(int64_t y, Range columns, Worker& worker) const {
    list_chunks(y, columns, worker);
    // The search for zeros costs about as much as the product for one vector.
    worker.operand.divide(
        kernels(), columns.size(), panel_vectors_,
        reads_zeros() && out_vectors() > 2 ? std::optional<int64_t>(0) : std::nullopt);
    PrefetchQueue nothing;
    for (const Panel& panel : panels_) {
      Product product = worker.operand.select(panel.rows);
      product.vectors = panel.vectors.size();
      product.weights = weights_ + panel.offset - panel.rows.begin * product.vectors * lanes();
      product.out_stride = out_stride();
      product.bias = bias(panel.vectors.begin);
      product.slope = slope(panel.vectors.begin);
      if (ceiling_ != nullptr) product.ceiling = ceiling_ + panel.vectors.begin * lanes();
      product.prefetch = &nothing;
      for (int64_t v = 0; v < product.vectors; ++v) {
        product.out[v] = out_at(out_ring(worker.rings), panel.vectors.begin + v, y, columns.begin);
      }
      kernels().multiply(product);
    }
    finish_area({Range{y, y + 1}, columns}, worker.rings);
  }

  int64_t group_inputs() const { return in_planes().back().channels.end / conv().groups; }
  int64_t group_outputs() const { return std::ssize(conv().bias) / conv().groups; }
  Range inputs_of(const ConvChannel& channel) const {
    return Range{0, group_inputs()}.shifted(channel.filter / group_outputs() * group_inputs());
  }

  Range planes_for(Range vectors) const {
    Range inputs;
    for (int64_t lane = vectors.begin * lanes(); lane < vectors.end * lanes(); ++lane) {
      if (const ConvChannel* channel = channel_at(lane)) inputs = hull(inputs, inputs_of(*channel));
    }
    Range planes;
    for (int64_t i = 0; i < std::ssize(in_planes()); ++i) {
      if (!in_planes()[i].channels.within(inputs).empty()) planes = hull(planes, {i, i + 1});
    }
    return planes;
  }

  // As [plane][tap][channel of the plane][lane of the panel], the order of the chunks.
  void pack(const Panel& panel, const std::vector<float>& plain) const {
    const int64_t width = panel.vectors.size() * lanes();
    const int64_t taps = conv().taps();
    for (int64_t lane = 0; lane < width; ++lane) {
      const ConvChannel* channel = channel_at(panel.vectors.begin * lanes() + lane);
      if (channel == nullptr) continue;
      const Range inputs = inputs_of(*channel);
      const float* filter = &plain[channel->filter * inputs.size() * taps];
      float* to = weights_ + panel.offset + lane;
      for (int64_t plane = panel.planes.begin; plane < panel.planes.end; ++plane) {
        const Range channels = in_planes()[plane].channels;
        for (int64_t tap = 0; tap < taps; ++tap) {
          for (int64_t c = channels.begin; c < channels.end; ++c, to += width) {
            if (inputs.contains(c)) *to = channel->gain * filter[(c - inputs.begin) * taps + tap];
          }
        }
      }
    }
  }

  // One chunk for each plane and tap. Only strided taps, and those that cross an edge, are copied.
  void list_chunks(int64_t y, Range columns, Worker& worker) const {
    const auto& [down, across] = conv().window;
    const Range valid = across.needs(columns, stage().input_size[kX]);
    float* spare = worker.scratch;
    worker.operand.clear();
    for (const Plane& plane : in_planes()) {
      for (int64_t i = 0; i < down.kernel; ++i) {
        const int64_t row = down.source(y, i);
        if (row < 0 || row >= stage().input_size[kY]) {
          for (int64_t j = 0; j < across.kernel; ++j)
            worker.operand.add({zeros_.data(), plane.channels.size()});
          continue;
        }
        const float* start = worker.rings[plane.stage].at(row, plane.index, valid.begin);
        for (int64_t j = 0; j < across.kernel; ++j) {
          const int64_t first = across.source(columns.begin, j);
          if (across.stride == 1 && valid.contains({first, first + columns.size()})) {
            worker.operand.add({start + (first - valid.begin) * lanes(), plane.channels.size()});
          } else {
            gather(start, valid, first, across.stride, columns.size(), spare);
            worker.operand.add({spare, plane.channels.size()});
            spare += columns.size() * lanes();
          }
        }
      }
    }
  }

  const float* ceiling_;
  int64_t widest_ = 0;
  int64_t panel_vectors_ = 0;
  std::vector<Panel> panels_;
  int64_t weight_floats_ = 0;
  float* weights_ = nullptr;
  Floats zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_direct_conv(const LayerSpec& spec) {
  return std::make_unique<DirectConv>(spec);
}

}  // namespace flatout::stream::cpu
