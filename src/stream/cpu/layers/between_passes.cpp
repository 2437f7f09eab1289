// Layers that put pixels or their summaries in the store, and those that take them out.

#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

// visit(a vector in the ring, the same channels among pixels that lie side by side, how many).
template <class Visit>
void for_each_vector(const Ring& ring, int64_t y, Range columns, int64_t channels,
                     float* side_by_side, const Visit& visit) {
  for (int64_t plane = 0; plane < ring.planes; ++plane) {
    // NOLINTBEGIN(misc-const-correctness): each visitor writes to one of them.
    float* vector = ring.at(y, plane, columns.begin);
    float* packed = side_by_side + plane * ring.lanes;
    // NOLINTEND(misc-const-correctness)
    const int64_t count = std::min(ring.lanes, channels - plane * ring.lanes);
    for (int64_t x = 0; x < columns.size(); ++x, vector += ring.lanes, packed += channels)
      visit(vector, packed, count);
  }
}

class KeepLayer : public Layer {
 public:
  using Layer::Layer;

  Needs needs() const override {
    return {.scratch = widest_piece(planes()) * planes() * kMaxLanes};
  }

  void run(Rect area, Workspace& workspace) const override {
    const auto& keep = std::get<graph::Keep>(stage().op);
    if (keep.kind == graph::Keep::Kind::kNothing) return;
    const Rect share = stage().input_for(area);
    workspace.for_each_piece(
        share, widest_piece(planes()), [&](int64_t y, Range columns, Worker& worker) {
          if (keep.kind == graph::Keep::Kind::kSummary)
            return summarise(keep.node, y, columns, workspace);
          for_each_vector(in_ring(worker.rings), y, columns, channels(), worker.scratch,
                          [](const float* vector, float* packed, int64_t count) {
                            std::copy_n(vector, count, packed);
                          });
          Store& store = *workspace.store;
          store.pixels->write(
              store.offset_of(keep.node, y, columns.begin),
              std::as_bytes(std::span(worker.scratch, columns.size() * channels())));
        });
  }

 private:
  int64_t planes() const { return std::ssize(in_planes()); }
  int64_t channels() const { return in_planes().back().channels.end; }

  void summarise(int node, int64_t y, Range columns, const Workspace& workspace) const {
    std::vector<Moments> own(planes() * lanes());
    for (int64_t plane = 0; plane < planes(); ++plane) {
      kernels().summarise(in_ring(workspace.rings).at(y, plane, columns.begin), columns.size(),
                          &own[plane * lanes()]);
    }
    workspace.store->add_moments(node, std::span(own).first(channels()));
  }
};

class LoadLayer : public RowLayer {
 public:
  using RowLayer::RowLayer;

  Needs needs() const override {
    return {.scratch = widest_piece(out_planes()) * out_planes() * kMaxLanes};
  }
  // Loading, and the storing before it, cost far more than a copy.
  Traits traits() const override {
    Traits traits = Layer::traits();
    traits.ns_per_pixel *= 15;
    return traits;
  }

 private:
  void compute(int64_t y, Range columns, const Workspace& workspace,
               Worker& worker) const override {
    const Store& store = *workspace.store;
    const int node = std::get<graph::Input>(stage().op).stored.value();
    store.pixels->read(
        store.offset_of(node, y, columns.begin),
        std::as_writable_bytes(std::span(worker.scratch, columns.size() * stage().shape.channels)));
    for_each_vector(out_ring(worker.rings), y, columns, stage().shape.channels, worker.scratch,
                    [](float* vector, const float* packed, int64_t count) {
                      std::copy_n(packed, count, vector);
                    });
  }
};

class ValuesLayer : public RowLayer {
 public:
  using RowLayer::RowLayer;

 private:
  void compute(int64_t /*y*/, Range /*columns*/, const Workspace& workspace,
               Worker& worker) const override {
    const Samples pixel = worker.samples(out_ring(worker.rings), stage().shape.channels, 0, 0);
    for (size_t c = 0; c < pixel.channels.size(); ++c)
      *pixel.channels[c] = workspace.store->value_of(stage().op, c);
  }
};

}  // namespace

std::unique_ptr<Layer> make_keep(const LayerSpec& spec) {
  return std::make_unique<KeepLayer>(spec);
}
std::unique_ptr<Layer> make_load(const LayerSpec& spec) {
  return std::make_unique<LoadLayer>(spec);
}
std::unique_ptr<Layer> make_values(const LayerSpec& spec) {
  return std::make_unique<ValuesLayer>(spec);
}

}  // namespace flatout::stream::cpu
