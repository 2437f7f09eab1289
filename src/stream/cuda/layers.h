#pragma once

#include "stream/cuda/device.h"

namespace flatout::stream::cuda {

struct LayerSpec {
  const Stages& stages;
  size_t index;
  Device& device;
};

// Queues the kernels of one stage. Only load() and begin_rectangle() may allocate or wait, once a
// rectangle has run before, so that the rest can be recorded as a graph.
class Layer {
 public:
  explicit Layer(const LayerSpec& spec) : spec_(spec) {}
  virtual ~Layer() = default;

  virtual double weight_bytes() const { return 0; }
  virtual std::string kernel_name() const { return "rows"; }
  // Whether its steps need the host.
  virtual bool uses_host() const { return false; }

  virtual void load();
  virtual void begin_rectangle(Rect /*area*/) {}
  virtual void run(Rect area) = 0;
  virtual void end_rectangle() {}

  const Stages& stages() const { return spec_.stages; }
  const Stage& stage() const { return spec_.stages[spec_.index]; }
  Device& device() const { return spec_.device; }
  Ring& ring() const { return device().rings[spec_.index]; }
  const View& out() const { return ring().view; }
  const View& in(size_t source = 0) const {
    return device().rings[stage().sources[source].stage].view;
  }

  // Applies the stage's finishes to out(), but for those that are `done`, in the same kernel as
  // what `first` already asks for.
  void complete(Rect area, Complete first, size_t done = 0) const;
  void complete(Rect area) const {
    if (!stage().finishes.empty()) complete(area, {out()});
  }

 private:
  LayerSpec spec_;
  DeviceMemory constants_;  // [finish][padded channel]
};

std::unique_ptr<Layer> make_layer(const LayerSpec& spec);
std::unique_ptr<Layer> make_convolution(const LayerSpec& spec);
// These two are for stages without sources, and for Keep.
std::unique_ptr<Layer> make_entry(const LayerSpec& spec);
std::unique_ptr<Layer> make_keep(const LayerSpec& spec);

}  // namespace flatout::stream::cuda
