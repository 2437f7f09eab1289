#include "core/machine.h"
#include "stream/cpu/executor.h"

namespace flatout::stream::cpu {
namespace {

// Rings up to this size stay for the next pass or image, uncounted.
constexpr int64_t kLingeringRingFloats = 2 * kMegabyte;

class CpuBackend : public Backend {
 public:
  CpuBackend(const Kernels& kernels, int threads)
      : kernels_(kernels), workspace_(std::make_shared<Workspace>(threads)) {}

  std::string device_name() const override {
    return fmt::format("{}, {}", processor_name(), kernels_.name);
  }
  double speed() const override { return workspace_->team.size(); }

  std::unique_ptr<stream::Executor> make_executor(const graph::Frame& frame,
                                                  Weights weights) override {
    return std::make_unique<Executor>(frame, kernels_, workspace_, weights);
  }
  void drop_unused_weights() override { workspace_->packed.clear(); }
  void drop_large_rings() override {
    if (workspace_->ring_memory.size() > kLingeringRingFloats) workspace_->ring_memory = {};
  }

 private:
  const Kernels& kernels_;
  std::shared_ptr<Workspace> workspace_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const Kernels& kernels, int threads) {
  return std::make_shared<CpuBackend>(kernels, threads);
}

}  // namespace flatout::stream::cpu
