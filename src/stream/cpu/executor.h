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
  Executor(const graph::Frame& frame, const Kernels& kernels, std::shared_ptr<Workspace> workspace);

  const Stages& stages() const { return stages_; }
  std::span<const Traits> traits() const { return traits_; }
  // The memory that it takes whatever the plan. Scratch is the workspace's.
  double weight_bytes() const { return static_cast<double>(needs_.weights) * sizeof(float); }
  double scratch_bytes() const { return static_cast<double>(scratch_floats()) * sizeof(float); }
  // The size of step that keeps every thread busy.
  double step_bytes() const;

  // `area` is in the image's result.
  void run(Rect area, double step_bytes, PixelSource& source, PixelSink& sink);

  std::string kernel_name(size_t stage) const;
  // The time that each stage has taken since the last call. The first call starts the clocks.
  std::vector<double> take_stage_seconds();

 private:
  int64_t scratch_floats() const;
  void load();
  void lay_out_scratch();
  void lay_out_rings(const Schedule& schedule);
  void emit(Rect area, PixelSink& sink);

  const Kernels& kernels_;
  Size image_offset_;
  Size result_offset_;
  Stages stages_;
  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<Traits> traits_;
  Needs needs_;
  Pages weights_;
  bool is_loaded_ = false;
  std::shared_ptr<Workspace> workspace_;
  std::vector<double> stage_seconds_;
};

}  // namespace flatout::stream::cpu
