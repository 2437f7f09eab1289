#include "engines/tiles/image_session.h"

#include <random>

#include "core/output_file.h"
#include "core/scratch_folder.h"
#include "engines/agreement.h"
#include "engines/tensor_pixels.h"

namespace flatout::engines::tiles {
namespace {

Setup setup_for(const ImageJob& job) {
  const graph::OnnxModel& model = job.network.model();
  Setup setup{.model = {.inputs = {{model.inputs.front().name}},
                        .outputs = {model.outputs.front().name},
                        .precision = "fp32"},
              .target = job.target,
              .bytes = job.network.serialize(),
              .stop = job.stop};
  setup.target.options["threads"] = std::to_string(job.threads);
  setup.target.options.emplace("denormals", "flush");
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

// Drivers and providers have been known to give wrong values, and to say nothing.
void check_against_cpu(const ImageJob& job, const Engine& engine) {
  constexpr int64_t kSide = 32;
  const Tensor input = Tensor::zeros(
      ElementType::kFloat32,
      graph::dims_in(job.network.input_layout(), job.network.frame({kSide, kSide}).graph.input()));
  std::mt19937 random;  // NOLINT(*-msc51-cpp): any fixed picture will do.
  std::generate_n(input.floats(), input.count(),
                  [&] { return std::uniform_real_distribution<float>()(random); });
  Setup setup = setup_for(job);
  const Sessions device = engine.open(setup);
  setup.target = {job.target.engine, "cpu", {{"threads", std::to_string(job.threads)}}};
  const Sessions cpu = engine.open(setup);
  for (Session* session : {device.front().get(), cpu.front().get()}) {
    session->set_inputs({input});
    session->run();
  }
  const double tolerance = tolerance_for(device.front()->placement().precision);
  const double error = agreement_of({device.front()->outputs()}, {cpu.front()->outputs()}, 1).error;
  if (error <= tolerance) return;
  throw Error(
      "{} computes it wrongly: on a small image it differs from the CPU by {:.2g} of the range",
      job.target.name(), error);
}

}  // namespace

double ImageSession::overhead_bytes(const graph::Network& network, const Target& target) {
  const int64_t engine_megabytes = target.name() == "ort:cpu" ? 32 : 128;
  return static_cast<double>(4 * network.model().bytes + engine_megabytes * kMegabyte);
}

ImageSession::ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes,
                           double process_bytes, const std::optional<ImageJob::Grid>& grid)
    : source_(job.source),
      channels_(job.network.input_channels()),
      batch_(grid ? grid->batch : 1),
      layout_(job.network.input_layout()),
      stop_(job.stop) {
  if (job.target.device != "cpu" && job.network.geometry()) check_against_cpu(job, engine);
  Setup setup = setup_for(job);
  setup.activation_bytes = std::max(1.0, activation_bytes);
  setup.process_bytes = process_bytes;
  if (grid) fix_shape(setup, dims_for(grid->tile));
  session_ = std::move(engine.open(setup).front());
}

Tensor ImageSession::run(const std::vector<Size>& origins, Size size) {
  if (stop_.stop_requested()) throw Cancelled();
  if (input_.dims != dims_for(size)) {
    // Its pages cost nothing until they are filled, by when the last input is gone.
    input_ = Tensor::zeros(ElementType::kFloat32, dims_for(size));
    session_->set_inputs({input_});
  }
  for (int64_t item = 0; item < std::ssize(origins); ++item) {
    TensorPixels(input_, layout_, item).fill_from(source_, origins[item]);
  }
  session_->run();
  if (!placement_) placement_ = session_->placement();
  return session_->outputs().front();
}

Dims ImageSession::dims_for(Size size) const {
  Dims dims = graph::dims_in(layout_, {channels_, size});
  dims.front() = batch_;
  return dims;
}

}  // namespace flatout::engines::tiles
