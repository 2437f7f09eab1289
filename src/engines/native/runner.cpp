#include "engines/native/runner.h"

#include "engines/native/engine.h"
#include "stream/cpu/executor.h"
#include "stream/planner.h"

namespace flatout::engines::native {
namespace {

class Runner : public ImageRunner {
 public:
  explicit Runner(const ImageJob& job)
      : source_(job.source),
        frame_(job.network.frame(job.image)),
        executor_(frame_, kernels_for(job.target), job.threads) {
    Budget budget = job.budget(frame_.result());
    budget.bytes -= executor_.fixed_bytes();
    const stream::Plan plan =
        stream::make_plan(executor_.stages(), executor_.traits(), frame_.wanted,
                          executor_.step_bytes(), budget, result_tile(job));
    budget.require(plan.memory_bytes, "streaming");
    step_bytes_ = plan.step_bytes;
    plan_ = {
        frame_.result(), plan.rectangle,
        stream::work_factor(executor_.stages(), executor_.traits(), frame_.wanted, plan.rectangle),
        "streamed"};
  }

  const ImagePlan& plan() const override { return plan_; }

  int64_t first_row_needed(int64_t result_row) const override {
    const Range remaining{frame_.wanted[kY].begin + result_row, frame_.wanted[kY].end};
    return stream::stage_ranges(executor_.stages(), executor_.traits(), kY, remaining)
               .front()
               .begin -
           frame_.image_offset[kY];
  }

  void run_area(Rect whole, PixelSink& sink) override {
    for_each_rectangle(whole, plan_.rectangle,
                       [&](Rect area) { executor_.run(area, step_bytes_, source_, sink); });
  }

 private:
  PixelSource& source_;
  graph::Frame frame_;
  stream::cpu::Executor executor_;
  double step_bytes_ = 0;
  ImagePlan plan_;
};

}  // namespace

std::optional<std::string> obstacle(const graph::Network& network) {
  if (!network.global_operators().empty()) {
    return network.global_operators().front().describe() + " looks at the whole image";
  }
  const auto& geometry = network.geometry();
  if (!geometry) return network.obstacle();
  if (geometry->first_foreign) {
    return "the native engine has no " + geometry->first_foreign->describe();
  }
  return std::nullopt;
}

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job) {
  if (const auto why = obstacle(job.network)) {
    throw Error("cannot run on native:cpu: {}; try --on ort:cpu", *why);
  }
  return std::make_unique<Runner>(job);
}

}  // namespace flatout::engines::native
