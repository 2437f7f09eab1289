#include "engines/tiles/image_session.h"

#include "engines/tensor_pixels.h"

namespace flatout::engines::tiles {

double ImageSession::overhead_bytes(const ImageJob& job) {
  const int64_t engine_megabytes = job.target.name() == "ort:cpu" ? 32 : 160;
  return static_cast<double>(4 * job.network.model().bytes + engine_megabytes * kMegabyte);
}

ImageSession::ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes)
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
              .stop = job.stop};
  setup.target.options["threads"] = std::to_string(job.threads);
  setup.target.options.emplace("denormals", "flush");
  session_ = std::move(engine.open(setup).front());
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
