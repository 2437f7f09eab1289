#include "engines/native/runner.h"

#include "engines/native/backends.h"
#include "stream/program.h"

namespace flatout::engines::native {
namespace {

using stream::Program;

struct Opened {
  std::shared_ptr<stream::Backend> backend;
  std::optional<double> error;  // Of a GPU, against the CPU.
};

Opened opened_for(const ImageJob& job) {
  auto& kept = job.extras.keepsakes->at<Opened>(job.target.text());
  if (kept) return *kept;
  Opened opened{open_backend(job.target, job.threads)};
  if (job.target.device != "cpu")
    opened.error = check_against_cpu(job.network, job.target, opened.backend);
  return *(kept = std::make_shared<Opened>(opened));
}

Program program_for(const ImageJob& job, const Opened& opened) {
  graph::Frame frame = job.network.frame(job.image);
  Budget budget = job.budget(frame.result());
  return {
      std::move(frame),
      {opened.backend, std::move(budget), result_tile(job), job.extras.spill_folder,
       job.extras.may_have_highlights ? stream::Caution::kHighlights : stream::Caution::kUsual}};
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
        opened_(opened_for(job)),
        placement_(placement_of(job.target, *opened_.backend, job.threads)),
        program_(program_for(job, opened_)) {
    const Shape result = program_.frame().result();
    program_.require_fit();
    plan_ = {result,
             program_.passes().back().plan.rectangle,
             program_.work_factor(),
             "streamed",
             job.network.output_type(),
             program_.gathering_share(),
             forecast_of(program_, job.extras.spill_folder)};
  }

  const ImagePlan& plan() const override { return plan_; }
  int64_t first_row_needed(int64_t result_row) const override {
    return program_.first_row_needed(result_row);
  }

  std::optional<records::Placement> placement() const override { return placement_; }
  void describe(records::RunRecord& record) const override {
    if (placement_.precision == "fp32") return;
    record.notes.push_back(
        fmt::format("on a small image, {} differs from fp32 by {:.2g} of the range",
                    placement_.precision, opened_.error.value()));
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
  Opened opened_;
  records::Placement placement_;
  Program program_;
  ImagePlan plan_;
  bool has_gathered_ = false;
};

}  // namespace

std::optional<std::string> obstacle(const graph::Network& network) {
  const auto& geometry = network.geometry();
  if (geometry && !geometry->first_foreign) return std::nullopt;
  std::string why = geometry ? "the native engine has no " + geometry->first_foreign->describe()
                             : network.obstacle();
  if (network.global_operators().empty()) return why;
  return fmt::format("{} looks at the whole image, and {}",
                     network.global_operators().front().describe(), why);
}

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job) {
  if (const auto why = obstacle(job.network)) {
    throw Error("cannot run on {}: {}; try --on ort:{}", job.target.name(), *why,
                job.target.device);
  }
  return std::make_unique<Runner>(job);
}

}  // namespace flatout::engines::native
