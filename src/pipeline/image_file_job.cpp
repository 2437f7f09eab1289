#include "pipeline/image_file_job.h"

#include "core/machine.h"
#include "engines/engines.h"
#include "engines/shared/runner.h"
#include "pipeline/output_rows.h"

namespace flatout::pipeline {
namespace {

// Some clipping is usual where a picture is saturated.
constexpr double kNotableClipping = 0.02;

class FileRun {
 public:
  explicit FileRun(const ImageFileJob& job)
      : job_(job),
        format_(image::format_for(job.output)),
        model_(graph::read_onnx(job.model)),
        reader_(image::open_image(job.input)),
        file_(job.output) {}

  records::RunRecord run() {
    auto network = about_the_model([&] {
      return std::make_unique<graph::Network>(std::move(model_), reader_->info().colour_bands());
    });
    const Bands bands(reader_->info(), network->input_channels(), job_.input, job_.model);
    InputRows input(*reader_, bands, job_.input, job_.stop);
    const engines::Target target =
        job_.targets.empty() ? engines::choose_target(*network).target : job_.targets.front();
    const auto runner = about_the_model([&] {
      const engines::ImageJob job{
          *network,
          input.info().size,
          input,
          target,
          job_.threads,
          job_.tile,
          [&](const Shape& result) { return budget(input, output_info(bands, result)); },
          job_.stop,
          job_.grid};
      return job_.targets.size() > 1 ? engines::shared::make_runner(job, job_.targets)
                                     : engines::make_image_runner(job);
    });
    network.reset();

    const engines::ImagePlan& plan = runner->plan();
    const image::ImageInfo info = output_info(bands, plan.result);
    const Losses losses = about_the_model([&] { return transfer(*runner, bands, input, info); });
    file_.commit();

    records::RunRecord record{.model = job_.model,
                              .input = job_.input,
                              .output = job_.output,
                              .input_size = input.info().size,
                              .output_size = info.size,
                              .target = target.name(),
                              .method = plan.method,
                              .threads = job_.threads,
                              .tile = plan.rectangle,
                              .work_factor = plan.work_factor,
                              .memory_limit_bytes = job_.memory_bytes,
                              .notes = reader_->notes()};
    runner->describe_shares(record);
    note_losses(info, losses, record);
    if (const auto placement = runner->placement()) note_placement(*placement, record);
    return record;
  }

 private:
  // The graph and the engines speak of "it"; this says which file that is. What the images'
  // codecs throw passes through, as it names its own file.
  template <class Work>
  auto about_the_model(const Work& work) const -> decltype(work()) {
    try {
      return work();
    } catch (const Error& error) {
      const std::string_view message = error.what();
      const bool is_named = message.starts_with(job_.input.string() + ": ") ||
                            message.starts_with(job_.output.string() + ": ");
      if (is_named || dynamic_cast<const UsageError*>(&error) != nullptr ||
          job_.stop.stop_requested()) {
        throw;
      }
      throw Error("{}: {}", job_.model.string(), message);
    }
  }

  image::ImageInfo output_info(const Bands& bands, const Shape& result) const {
    return image::storable(bands.output_for(result), format_, job_.output);
  }

  Budget budget(const InputRows& input, const image::ImageInfo& output) const {
    const double codecs = input.working_bytes() + image::writing_bytes(output, format_) +
                          Strips(output).spare_bytes();
    const auto limit = static_cast<double>(job_.memory_bytes);
    return {fmt::format("{} ({})", job_.input.string(), format_size(input.info().size)), limit,
            limit * Budget::kPlannedShare - codecs - static_cast<double>(resident_bytes()),
            static_cast<double>(input.info().row_bytes()), static_cast<double>(output.row_bytes())};
  }

  Losses transfer(engines::ImageRunner& runner, const Bands& bands, InputRows& input,
                  const image::ImageInfo& info) const {
    const engines::ImagePlan& plan = runner.plan();
    double done_pixels = 0;
    OutputRows output(file_, format_, info, bands, input, job_.stop,
                      [&](Rect area, int64_t whole_rows) {
                        if (whole_rows == area[kY].end && whole_rows < info.size[kY]) {
                          input.release_above(std::min(runner.first_row_needed(whole_rows),
                                                       output.input_position(kY, whole_rows)));
                        }
                        done_pixels += static_cast<double>(area[kY].size() * area[kX].size());
                        if (job_.on_progress) job_.on_progress(done_pixels / plan.result.pixels());
                      });
    runner.run(output);
    output.close();
    return output.losses();
  }

  void note_placement(const records::Placement& placement, records::RunRecord& record) const {
    const std::string& precision = placement.precision;
    const bool is_asked = std::ranges::count(job_.targets, "int8", &engines::Target::precision) > 0;
    // A quantised model is exact in its own type.
    record.exact =
        precision == "fp32" || precision.empty() || (precision.starts_with("int8") && !is_asked);
    if (!record.exact) {
      record.notes.push_back(
          fmt::format("the precision was {}, so the result may not be exact", precision));
    }
    if (placement.kind == records::DeviceKind::kSoftware) {
      record.notes.push_back(placement.device + " is a software adapter: it computes on the CPU");
    }
    if (placement.fallback_layers > 0) {
      record.notes.push_back(fmt::format(
          "{} did not run on {}", counted(placement.fallback_layers, "layer"), placement.device));
    }
  }

  void note_losses(const image::ImageInfo& output, Losses losses,
                   records::RunRecord& record) const {
    if (output.type != reader_->info().type) {
      record.notes.push_back(fmt::format(
          "the output has {} bits a sample, fewer than the input; a .tif keeps them all",
          8 * image::sample_bytes(output.type)));
    }
    record.clipped_fraction = static_cast<double>(losses.clipped) / Shape{1, output.size}.pixels() /
                              static_cast<double>(output.bands);
    if (losses.not_finite > 0) {
      record.notes.push_back(fmt::format("the model gave NaN or infinity for {}",
                                         counted(losses.not_finite, "sample")));
    }
    if (record.clipped_fraction >= kNotableClipping) {
      record.notes.push_back(
          fmt::format("{:.0f}% of the output's samples were out of range, and clipped",
                      100 * record.clipped_fraction));
    }
  }

  const ImageFileJob& job_;
  image::Format format_;
  graph::OnnxModel model_;
  std::unique_ptr<image::Reader> reader_;
  OutputFile file_;
};

}  // namespace

records::RunRecord run_image_file(const ImageFileJob& job) {
  refuse_overwriting({job.input, job.model}, job.output);
  return FileRun(job).run();
}

}  // namespace flatout::pipeline
