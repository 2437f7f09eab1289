#pragma once

#include "core/pages.h"
#include "graph/network.h"
#include "stream/cpu/layers/layer.h"

namespace flatout::stream::cpu {

// Streams rectangles of one framed image through its network. All threads work on the same step, so
// neither the memory nor the recomputed halo grows with their number.
class Executor {
 public:
  // Allocates little: the weights are packed when the first rectangle runs.
  Executor(const graph::Frame& frame, const Kernels& kernels, int threads);

  const Stages& stages() const { return stages_; }
  std::span<const Traits> traits() const { return traits_; }
  // The memory of weights and scratch, whatever the plan.
  double fixed_bytes() const;
  // The size of step that keeps every thread busy.
  double step_bytes() const;

  // `area` is in the image's result.
  void run(Rect area, double step_bytes, PixelSource& source, PixelSink& sink);

  std::string kernel_name(size_t stage) const;
  // The time that each stage has taken since the last call. The first call starts the clocks.
  std::vector<double> take_stage_seconds();

 private:
  void load();
  void lay_out_rings(const Schedule& schedule);
  void emit(Rect area, PixelSink& sink);

  const Kernels& kernels_;
  Size result_offset_;
  Stages stages_;
  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<Traits> traits_;
  Needs needs_;
  Pages fixed_memory_;
  Pages ring_memory_;
  Workspace workspace_;
  std::vector<double> stage_seconds_;
};

}  // namespace flatout::stream::cpu
