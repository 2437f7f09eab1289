#include "engines/native/runner.h"

#include "engines/native/engine.h"
#include "stream/cpu/program.h"

namespace flatout::engines::native {
namespace {

using stream::cpu::Program;
using stream::cpu::Workspace;

Program program_for(const ImageJob& job) {
  auto& workspace = job.extras.keepsakes->at<Workspace>("native");
  if (!workspace) workspace = std::make_shared<Workspace>(job.threads);
  graph::Frame frame = job.network.frame(job.image);
  Budget budget = job.budget(frame.result());
  return {std::move(frame),
          {kernels_for(job.target), workspace, std::move(budget), result_tile(job),
           job.extras.spill_folder}};
}

std::string forecast_of(const Program& program, const std::filesystem::path& folder) {
  constexpr double kNotableSeconds = 3;
  if (program.passes().size() == 1 ||
      (program.disk_bytes() == 0 && program.rough_seconds() < kNotableSeconds))
    return "";
  const std::string disk =
      program.disk_bytes() == 0
          ? "no disk"
          : fmt::format("{} of temporary disk in {}",
                        format_bytes(static_cast<double>(program.disk_bytes())), folder.string());
  return fmt::format("its global operators take {} passes, roughly {}, and {}",
                     program.passes().size(), format_seconds(program.rough_seconds()), disk);
}

class Runner : public ImageRunner {
 public:
  explicit Runner(const ImageJob& job)
      : source_(job.source),
        stop_(job.stop),
        on_gathering_(job.extras.on_gathering),
        program_(program_for(job)) {
    const Shape result = program_.frame().result();
    job.budget(result).require(program_.memory_bytes(), "streaming");
    plan_ = {result,
             program_.passes().back().plan.rectangle,
             program_.work_factor(),
             "streamed",
             ElementType::kFloat32,
             program_.gathering_share(),
             forecast_of(program_, job.extras.spill_folder)};
  }

  const ImagePlan& plan() const override { return plan_; }
  int64_t first_row_needed(int64_t result_row) const override {
    return program_.first_row_needed(result_row);
  }

  void run_area(Rect area, PixelSink& sink) override {
    if (!std::exchange(has_gathered_, true)) {
      program_.gather(source_, [&](double done) {
        if (stop_.stop_requested()) throw Cancelled();
        if (on_gathering_) on_gathering_(done);
      });
    }
    program_.run(area, source_, sink);
  }

 private:
  PixelSource& source_;
  std::stop_token stop_;
  std::function<void(double)> on_gathering_;
  Program program_;
  ImagePlan plan_;
  bool has_gathered_ = false;
};

}  // namespace

std::optional<std::string> obstacle(const graph::Network& network) {
  const auto& geometry = network.geometry();
  if (geometry && !geometry->first_foreign) return std::nullopt;
  const std::string why = geometry
                              ? "the native engine has no " + geometry->first_foreign->describe()
                              : network.obstacle();
  if (network.global_operators().empty()) return why;
  return fmt::format("{} looks at the whole image, and {}",
                     network.global_operators().front().describe(), why);
}

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job) {
  if (const auto why = obstacle(job.network)) {
    throw Error("cannot run on native:cpu: {}; try --on ort:cpu", *why);
  }
  return std::make_unique<Runner>(job);
}

}  // namespace flatout::engines::native
