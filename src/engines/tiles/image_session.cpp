#include "engines/tiles/image_session.h"

#include "core/output_file.h"
#include "core/scratch_folder.h"
#include "engines/device_check.h"
#include "engines/engines.h"
#include "engines/tensor_pixels.h"

namespace flatout::engines::tiles {
namespace {

Setup setup_for(const ImageJob& job) {
  const graph::OnnxModel& model = job.network.model();
  Setup setup{.model = job.network.file().value_or(graph::ModelFile{
                  .inputs = {{model.inputs.front().name, job.network.input_type()}},
                  .outputs = {model.outputs.front().name},
                  .precision = "fp32"}),
              .target = job.target,
              .stop = job.stop};
  if (setup.model.precision == "fp16") setup.target.options.emplace("precision", "fp32");
  setup.target.options["threads"] = std::to_string(job.threads);
  // LiteRT has no such option, and would hand it on to an external delegate.
  if (job.target.engine != "litert") setup.target.options.emplace("denormals", "flush");
  return setup;
}

void fix_shape(Setup& setup, const Dims& dims) {
  setup.shapes = {dims};
  if (dims.front() == 1 && setup.target.device == "cpu") return;
  const ScratchFolder folder;
  OutputFile(folder.path() / "model.onnx").commit(*setup.bytes);
  setup.bytes = graph::adapt(graph::read_model_file(folder.path() / "model.onnx"), setup.shapes,
                             {.fixed = true});
}

void check_against_cpu(const ImageJob& job, const Engine& engine) {
  const Tensor input = trial_input(job.network);
  Setup setup = setup_for(job);
  setup.bytes = job.network.serialize();
  const Sessions device = engine.open(setup);
  setup.target = {job.target.engine, "cpu", {{"threads", std::to_string(job.threads)}}};
  const Sessions cpu = engine.open(setup);
  for (Session* session : {device.front().get(), cpu.front().get()}) {
    session->set_inputs({input});
    session->run();
  }
  require_agreement(device.front()->outputs(), cpu.front()->outputs(), job.target,
                    device.front()->placement().precision);
}

}  // namespace

double ImageSession::overhead_bytes(const graph::Network& network, const Target& target) {
  const int64_t engine_megabytes = target.name() == "ort:cpu" ? 32 : 128;
  return static_cast<double>(4 * network.model().bytes + engine_megabytes * kMegabyte);
}

ImageSession::ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes,
                           double process_bytes, const std::optional<ImageJob::Grid>& grid)
    : engine_(engine),
      source_(job.source),
      channels_(job.network.input_channels()),
      batch_(grid ? grid->batch : 1),
      layout_(job.network.input_layout()),
      setup_(setup_for(job)) {
  setup_.activation_bytes = std::max(1.0, activation_bytes);
  setup_.process_bytes = job.extras.may_limit_process ? process_bytes : 0;
  const std::vector<std::string>& outputs = setup_.model.outputs;
  output_ = std::ranges::find(outputs, job.network.model().outputs.front().name) - outputs.begin();

  auto& kept = job.extras.keepsakes->at<Loaded>("session");
  const std::vector<Dims> shapes =
      grid ? std::vector<Dims>{dims_for(grid->tile)} : std::vector<Dims>{};
  const double ratio = kept ? kept->activation_bytes / setup_.activation_bytes : 0;
  if (ratio < 0.9 || ratio > 1.02 ||
      (!job.network.file() && (!kept->session || kept->shapes != shapes))) {
    kept = std::make_shared<Loaded>(shapes, setup_.activation_bytes);
  }
  loaded_ = kept;
  if (loaded_->session || job.network.file()) return;
  if (job.target.device != "cpu" && job.network.geometry()) check_against_cpu(job, engine);
  Setup setup = setup_;
  setup.bytes = job.network.serialize();
  if (grid) fix_shape(setup, shapes.front());
  loaded_->session = std::move(engine.open(setup).front());
}

void ImageSession::load_file_for(const Dims& dims) {
  if (loaded_->session && loaded_->shapes == std::vector<Dims>{dims}) return;
  loaded_->session.reset();
  Setup setup = setup_;
  loaded_->shapes = setup.shapes = {dims};
  prepare(setup);
  loaded_->session = std::move(engine_.open(setup).front());
}

Tensor ImageSession::run(PixelSource& source, const std::vector<Size>& origins, Size size) {
  if (setup_.stop.stop_requested()) throw Cancelled();
  if (setup_.model.format != graph::Format::kOnnx) load_file_for(dims_for(size));
  Session& session = *loaded_->session;
  if (input_.dims != dims_for(size)) {
    // Its pages cost nothing until they are filled, by when the last input is gone.
    input_ = Tensor::zeros(ElementType::kFloat32, dims_for(size));
    session.set_inputs({input_});
  }
  for (int64_t item = 0; item < std::ssize(origins); ++item) {
    TensorPixels(input_, layout_, item).fill_from(source, origins[item]);
  }
  session.set_inputs({input_});
  session.run();
  if (!loaded_->placement) loaded_->placement = session.placement();
  const Tensor output = session.outputs().at(output_);
  output_type_ = output.type;
  return output.as(ElementType::kFloat32);
}

Dims ImageSession::dims_for(Size size) const {
  Dims dims = graph::dims_in(layout_, {channels_, size});
  dims.front() = batch_;
  return dims;
}

}  // namespace flatout::engines::tiles
