#include "engines/tiles/image_session.h"

#include <random>

#include "engines/agreement.h"
#include "engines/tensor_pixels.h"

namespace flatout::engines::tiles {

double ImageSession::overhead_bytes(const ImageJob& job) {
  const int64_t engine_megabytes = job.target.name() == "ort:cpu" ? 32 : 160;
  return static_cast<double>(4 * job.network.model().bytes + engine_megabytes * kMegabyte);
}

ImageSession::ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes,
                           double process_bytes)
    : source_(job.source),
      channels_(job.network.input_channels()),
      layout_(job.network.input_layout()),
      stop_(job.stop) {
  const graph::OnnxModel& model = job.network.model();
  Setup setup{.model = {.inputs = {{model.inputs.front().name}},
                        .outputs = {model.outputs.front().name},
                        .precision = "fp32"},
              .target = job.target,
              .bytes = graph::serialize_with_free_sizes(model),
              .activation_bytes = std::max(1.0, activation_bytes),
              .process_bytes = process_bytes,
              .stop = job.stop};
  setup.target.options["threads"] = std::to_string(job.threads);
  setup.target.options.emplace("denormals", "flush");
  session_ = std::move(engine.open(setup).front());
  if (job.target.device != "cpu" && job.network.geometry())
    check_against_cpu(job, engine, std::move(setup));
}

// Drivers and providers have been known to give wrong values, and to say nothing.
void ImageSession::check_against_cpu(const ImageJob& job, const Engine& engine, Setup setup) {
  constexpr int64_t kSide = 32;
  const Tensor input =
      Tensor::zeros(ElementType::kFloat32,
                    graph::dims_in(layout_, job.network.frame({kSide, kSide}).graph.input()));
  std::mt19937 random;  // NOLINT(*-msc51-cpp): any fixed picture will do.
  std::generate_n(input.floats(), input.count(),
                  [&] { return std::uniform_real_distribution<float>()(random); });
  setup.target = {job.target.engine, "cpu", {{"threads", std::to_string(job.threads)}}};
  setup.activation_bytes = setup.process_bytes = 0;
  const Sessions cpu = engine.open(setup);
  for (Session* session : {session_.get(), cpu.front().get()}) {
    session->set_inputs({input});
    session->run();
  }
  placement_ = session_->placement();
  const double error = agreement_of({session_->outputs()}, {cpu.front()->outputs()}, 1).error;
  if (error <= tolerance_for(placement_->precision)) return;
  throw Error(
      "{} computes it wrongly: on a small image it differs from the CPU by {:.2g} of the range",
      job.target.name(), error);
}

Tensor ImageSession::run(Rect area) {
  if (stop_.stop_requested()) throw Cancelled();
  const Shape shape{channels_, {area[kY].size(), area[kX].size()}};
  // Its pages cost nothing until they are filled, by when the last input is gone.
  const Tensor input = Tensor::zeros(ElementType::kFloat32, graph::dims_in(layout_, shape));
  session_->set_inputs({input});
  TensorPixels(input, layout_).fill_from(source_, {area[kY].begin, area[kX].begin});
  session_->run();
  if (!placement_) placement_ = session_->placement();
  return session_->outputs().front();
}

}  // namespace flatout::engines::tiles
