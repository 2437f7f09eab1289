#pragma once

#include "stream/cuda/filters.h"
#include "stream/cuda/layers.h"

namespace flatout::stream::cuda {

// One family of kernels that can run a convolution's stage.
class Convolver {
 public:
  // The arguments must outlive this.
  Convolver(const Layer& layer, const FilterLayout& layout) : layer_(layer), layout_(layout) {}
  virtual ~Convolver() = default;

  // Its ways are numbered from 0, alike for all layers of one kind.
  virtual int way_count() const = 0;
  virtual std::string name_of(int way) const = 0;
  virtual double weight_bytes() const = 0;
  // Adds what it needs to `filters`, unless that is there.
  virtual void load(Filters& filters) = 0;
  // Queues the convolution and all that follows it in the stage, unless this way refuses.
  virtual bool attempt(int way, Rect area) = 0;

 protected:
  const Layer& layer() const { return layer_; }
  const FilterLayout& layout() const { return layout_; }
  const Stage& stage() const { return layer_.stage(); }
  const graph::Conv& conv() const { return layout_.conv(); }
  Device& device() const { return layer_.device(); }
  // The convolution's own positions, each of which fills a block of the stage's.
  Rect own_part(Rect area) const {
    return {area[kY].coarser(stage().block[kY]), area[kX].coarser(stage().block[kX])};
  }

 private:
  const Layer& layer_;
  const FilterLayout& layout_;
};

std::unique_ptr<Convolver> make_cudnn_convolver(const Layer& layer, const FilterLayout& layout);
std::string name_of_tiling(int tiling);
// Null, if the GPU or the convolution is not of its kind.
std::unique_ptr<Convolver> make_tensor_core_convolver(const Layer& layer,
                                                      const FilterLayout& layout);

}  // namespace flatout::stream::cuda
