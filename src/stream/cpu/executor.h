#pragma once

#include "core/pages.h"
#include "stream/backend.h"
#include "stream/cpu/chain.h"

namespace flatout::stream::cpu {

// All threads work on the same step, so neither the memory nor the recomputed halo grows with their
// number.
class Executor : public stream::Executor {
 public:
  Executor(const graph::Frame& frame, const Kernels& kernels, std::shared_ptr<Workspace> workspace,
           Weights weights = Weights::kFastest);

  const Stages& stages() const override { return stages_; }
  std::span<const Traits> traits() const override { return traits_; }
  double weight_bytes() const override {
    return static_cast<double>(needs_.weights) * sizeof(float);
  }
  double scratch_bytes() const override {
    return static_cast<double>(scratch_floats()) * sizeof(float);
  }
  std::vector<double> step_sizes() const override;
  void run(Rect area, Step step, PixelSource& source, PixelSink& sink, Store& store) override;
  std::string kernel_name(size_t stage) const override;
  std::vector<double> take_stage_seconds() override;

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
  Layers layers_;
  std::vector<Traits> traits_;
  std::vector<Chain> chains_;
  Needs needs_;
  std::vector<int64_t> layout_;
  Pages weights_;
  bool is_loaded_ = false;
  std::shared_ptr<Workspace> workspace_;
  std::vector<double> stage_seconds_;
};

std::shared_ptr<Backend> make_backend(const Kernels& kernels, int threads);

}  // namespace flatout::stream::cpu
