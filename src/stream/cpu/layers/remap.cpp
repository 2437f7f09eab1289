// Resizing, padding and cropping: each output position takes its pixels from a table.

#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

class Remap : public RowLayer {
 public:
  using RowLayer::RowLayer;

  void begin_rectangle(const Workspace& workspace) override {
    const Range columns = out_ring(workspace.rings).columns;
    const int64_t first_input = in_ring(workspace.rings).columns.begin;
    offsets_.clear();
    weights_.clear();
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      const graph::Taps taps = stage().taps(kX, x);
      if (taps.count == 0) offsets_.push_back(-1);
      for (int i = 0; i < taps.count; ++i) {
        offsets_.push_back(static_cast<int32_t>((taps.source[i] - first_input) * lanes()));
        if (taps.count > 1) weights_.push_back(taps.weight[i]);
      }
    }
  }

 private:
  void compute(int64_t y, Range columns, const Workspace& workspace,
               Worker& worker) const override {
    const Ring& in = in_ring(worker.rings);
    const Ring& out = out_ring(worker.rings);
    const graph::Taps rows = stage().taps(kY, y);
    Interpolation from{.taps = std::max(rows.count, 1), .row_weights = rows.weight};
    const int64_t first = (columns.begin - out_ring(workspace.rings).columns.begin) * from.taps;
    from.origin = (in.columns.begin - in_ring(workspace.rings).columns.begin) * lanes();
    from.offsets = &offsets_[first];
    if (from.taps > 1) from.weights = &weights_[first];
    if (const auto* pad = std::get_if<graph::Pad>(&stage().op)) from.fill = pad->value;
    for (int64_t plane = 0; plane < out_planes(); ++plane) {
      for (int i = 0; i < rows.count; ++i) {
        from.rows[i] = in.at(rows.source[i], plane, in.columns.begin);
      }
      kernels().interpolate(from, out.at(y, plane, columns.begin), columns.size());
    }
  }

  std::vector<int32_t> offsets_;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Layer> make_remap(const LayerSpec& spec) { return std::make_unique<Remap>(spec); }

}  // namespace flatout::stream::cpu
