#include "api/arrays.h"
#include "api/calls.h"
#include "api/model_state.h"
#include "cli/run_command.h"
#include "core/clock.h"
#include "core/machine.h"
#include "report/json.h"

namespace flatout::inline v1 {
namespace {

commands::RunOptions read_options(const std::filesystem::path& file, const Options& given) {
  commands::RunOptions options{.model = file, .is_guest = true};
  api::give_options(cli::run_arguments(options), given);
  return options;
}

commands::PlannedModel open_for_tensors(const commands::RunOptions& options,
                                        const pipeline::Job& job) {
  if (options.plan) return {options.model, *options.plan};
  return {options.model,
          job.targets.empty() ? std::nullopt : std::optional(job.targets.front()),
          {{"threads", std::to_string(job.threads)}}};
}

pipeline::OnProgress progress_of(const Control& control) {
  return [show = control.on_progress](double done) {
    if (show) show("", done);
  };
}

class ArrayReader : public image::Reader {
 public:
  explicit ArrayReader(const Array& image) : image_(image) {
    info_ = api::info_of(image.type, image.shape);
  }
  void read(Range rows, std::byte* to) override { api::copy_rows(image_, rows, to); }
  const std::byte* rows_in_memory() const override { return api::dense_data(image_); }

 private:
  const Array& image_;
};

class ArrayWriter : public image::Writer {
 public:
  std::byte* rows_in_memory(const image::ImageInfo& info) override {
    pixels = api::rows_for(info, info.size[kY]);
    return pixels.data.get();
  }
  void write(const image::ImageInfo& /*info*/, const image::NextRow& /*next_row*/) override {
    throw std::logic_error("an array's rows are made in place");
  }

  Tensor pixels;
};

}  // namespace

Model::State::State(const std::filesystem::path& file, const Options& options)
    : options_(read_options(file, options)),
      job_(commands::job_for(options_, notes_)),
      tensors_(open_for_tensors(options_, job_)),
      station_{job_.targets, job_.threads} {}

void Model::State::require_no_stream() const {
  if (is_streaming) throw UsageError("the model has a stream that is not finished");
}

std::vector<Array> Model::State::run(std::span<const Array> inputs, bool keeps) {
  Tensors tensors(inputs.size());
  std::ranges::transform(inputs, tensors.begin(), api::tensor_of);
  require_no_stream();
  const std::scoped_lock lock(turn_);
  const Tensors results = tensors_.run(tensors);
  std::vector<Array> outputs;
  outputs.reserve(results.size());
  for (const Tensor& result : results)
    outputs.push_back(keeps ? api::array_of(result.clone()) : api::array_of(result));
  return outputs;
}

void Model::State::run_rows(const pipeline::OpenImage& open, image::Writer& writer,
                            const Control& control) {
  const std::scoped_lock lock(turn_);
  const double start = now_seconds();
  if (job_.wishes.selection.region || job_.wishes.selection.level > 0)
    throw UsageError("'region' and 'level' are for files");
  // The caller's function may own this model, so it is only borrowed.
  const pipeline::OnProgress on_progress = progress_of(control);
  job_.on_progress = std::cref(on_progress);
  // Kept sessions listen to the token that they were opened with, so all calls share one until it
  // is used.
  if (stop_.stop_requested()) {
    stop_ = {};
    station_.keepsakes->clear();
  }
  const std::stop_callback on_stop(control.stop, [this] { stop_.request_stop(); });
  job_.stop = stop_.get_token();
  if (!workshop_) workshop_.emplace(job_, true, 0);
  records::RunRecord record = pipeline::run_rows(*workshop_, station_, open, writer);
  record.notes.insert(record.notes.begin(), notes_.begin(), notes_.end());
  record.seconds = now_seconds() - start;
  record.peak_rss_bytes = peak_resident_bytes();
  keep_report(record);
}

void Model::State::run_file(const std::filesystem::path& input, const std::filesystem::path& output,
                            const Control& control) {
  commands::RunOptions options = options_;
  options.input = input;
  options.output = output;
  options.on_progress = progress_of(control);
  options.stop = control.stop;
  const records::RunRecord record = commands::run(options);
  keep_report(record);
  if (record.folder && !record.folder->failed.empty()) {
    throw Error("{} failed, the first so: {}", counted(std::ssize(record.folder->failed), "file"),
                record.folder->failed.front().second);
  }
}

void Model::State::keep_report(const records::RunRecord& record) {
  const std::scoped_lock lock(report_mutex_);
  report_ = report::to_json(record);
}

std::string Model::State::report() const {
  const std::scoped_lock lock(report_mutex_);
  return report_;
}

Model::Model(const std::filesystem::path& file, const Options& options)
    : state_(api::for_caller([&] { return std::make_shared<State>(file, options); })) {}

std::vector<std::string> Model::input_names() const {
  std::vector<std::string> names(state_->file().inputs.size());
  std::ranges::transform(state_->file().inputs, names.begin(), &graph::InputSpec::name);
  return names;
}

std::vector<std::string> Model::output_names() const { return state_->file().outputs; }
std::string Model::report() const { return state_->report(); }

std::vector<Array> Model::run(std::span<const Array> inputs, bool keeps) {
  return api::for_caller([&] { return state_->run(inputs, keeps); });
}

Array Model::run_image(const Array& image, const Control& control) {
  return api::for_caller([&] {
    state_->require_no_stream();
    ArrayWriter writer;
    state_->run_rows([&] { return std::make_unique<ArrayReader>(image); }, writer, control);
    return api::array_of(writer.pixels);
  });
}

void Model::run_file(const std::filesystem::path& input, const std::filesystem::path& output,
                     const Control& control) {
  api::for_caller([&] { state_->run_file(input, output, control); });
}

}  // namespace flatout::inline v1
