#pragma once

#include <hwy/aligned_allocator.h>

#include <memory>

#include "stream/backend.h"
#include "stream/cpu/workspace.h"

namespace flatout::stream::cpu {

// Zeroed floats, aligned for any vector.
class Floats {
 public:
  Floats() = default;
  explicit Floats(int64_t count) : data_(hwy::AllocateAligned<float>(count)) {
    std::fill_n(data_.get(), count, 0.0F);
  }
  float* data() const { return data_.get(); }
  float& operator[](int64_t index) const { return data_[index]; }

 private:
  hwy::AlignedFreeUniquePtr<float[]> data_;  // NOLINT(*-c-arrays): Highway's own type.
};

// Which stage a layer runs, and with what. The references outlive the layer.
struct LayerSpec {
  const Stages& stages;
  size_t index;
  const Kernels& kernels;
  int threads;
  Weights weights;
};

// A layer's memory beside its ring, in floats; each a multiple of kMaxLanes.
struct Needs {
  int64_t weights = 0;
  int64_t scratch = 0;         // For each worker, while one of the layer's tasks runs.
  int64_t shared_scratch = 0;  // While one of the layer's steps runs.
};

// Runs one stage, a step at a time.
class Layer {
 public:
  explicit Layer(const LayerSpec& spec);
  virtual ~Layer() = default;

  virtual Traits traits() const;
  virtual Needs needs() const { return {}; }
  // Called once, with memory that stays the layer's. It holds the weights already, or else is
  // zeroed and pack_weights() follows.
  virtual void take_memory(float* /*memory*/) {}
  virtual void pack_weights(Team& /*team*/) const {}
  // Called when the rings have been laid out for a new rectangle.
  virtual void begin_rectangle(const Workspace& /*workspace*/) {}
  virtual void run(Rect area, Workspace& workspace) const = 0;

 protected:
  // A vector's worth of the stage's input channels.
  struct Plane {
    int stage = 0;
    int64_t index = 0;  // In that stage's ring.
    bool doubled = false;
    Range channels;  // Among those of all sources.
  };

  const Stage& stage() const { return spec_.stages[spec_.index]; }
  const Kernels& kernels() const { return spec_.kernels; }
  int threads() const { return spec_.threads; }
  int64_t lanes() const { return spec_.kernels.lanes; }
  int64_t out_planes() const { return ceil_div(stage().shape.channels, lanes()); }
  // The most pixels in one task of a layer that does little with each.
  int64_t widest_piece(int64_t planes) const {
    return std::max<int64_t>(32, 16384 / (planes * lanes()));
  }
  const std::vector<Plane>& in_planes() const { return in_planes_; }
  const Ring& out_ring(const Rings& rings) const { return rings[spec_.index]; }
  const Ring& in_ring(const Rings& rings) const { return rings[stage().sources.front().stage]; }

  // If the first finish is a constant ceiling, as in ReLU6: its planes, which the caller then
  // imposes.
  const float* take_ceiling();
  // Applies the stage's finishes to pixels just written, while they are in the cache.
  void finish(int64_t y, Range columns, const Rings& rings) const;

 private:
  LayerSpec spec_;
  std::vector<Plane> in_planes_;
  std::vector<Floats> finish_constants_;
  size_t first_finish_ = 0;
};

// A layer that can make any piece of a row on its own, in the worker's rings.
class RowMaker {
 public:
  virtual ~RowMaker() = default;
  virtual void make_row(int64_t y, Range columns, const Workspace& workspace,
                        Worker& worker) const = 0;

 protected:
  // visit(columns) for nearly equal parts of at most `widest`.
  template <class Visit>
  static void for_each_part(Range columns, int64_t widest, const Visit& visit) {
    if (columns.size() <= widest) return visit(columns);
    const int64_t parts = ceil_div(columns.size(), widest);
    for (int64_t i = 0; i < parts; ++i) visit(columns.piece(i, parts));
  }
};

class RowLayer : public Layer, public RowMaker {
 public:
  using Layer::Layer;
  void run(Rect area, Workspace& workspace) const final;
  void make_row(int64_t y, Range columns, const Workspace& workspace, Worker& worker) const final;

 protected:
  virtual void compute(int64_t y, Range columns, const Workspace& workspace,
                       Worker& worker) const = 0;
};

}  // namespace flatout::stream::cpu
