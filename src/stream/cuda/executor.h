#pragma once

#include "stream/cuda/layers.h"

namespace flatout::stream::cuda {

class Outlet;

class Executor : public stream::Executor {
 public:
  Executor(const graph::Frame& frame, Device& device, int gpu);

  const Stages& stages() const override { return stages_; }
  std::span<const Traits> traits() const override { return traits_; }
  double weight_bytes() const override;
  double scratch_bytes() const override { return 3 * Device::kScratchBytes + Bus::kBytes; }
  std::vector<double> step_sizes() const override;
  void run(Rect area, Step step, PixelSource& source, PixelSink& sink, Store& store) override;
  std::string kernel_name(size_t stage) const override { return layers_[stage]->kernel_name(); }
  std::vector<double> take_stage_seconds() override;

 private:
  // What decides every address and size in a rectangle's kernels.
  using Circumstances = std::tuple<Rect, Step, int64_t>;

  void lay_out_rings(const Schedule& schedule);
  void make_room(int stage, Range rows, int64_t first_needed);
  void take_step(const Schedule& schedule, int stage, Range rows, int64_t first_needed);
  void take_whole(const Schedule& schedule, int stage);
  bool can_be_recorded(const Schedule& schedule) const;
  void record(const Schedule& schedule);
  void play(const Schedule& schedule, const Circumstances& now, Outlet& outlet);
  void refuse_overflow() const;

  Device& device_;
  int gpu_;
  Size image_offset_;
  Size result_offset_;
  Stages stages_;
  std::vector<Traits> traits_;
  std::vector<std::unique_ptr<Layer>> layers_;
  bool is_loaded_ = false;
  std::vector<double> stage_seconds_;

  Circumstances last_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;  // Of all stages but the first, for `last_`.
};

}  // namespace flatout::stream::cuda
