#include "engines/native/session.h"

#include "core/machine.h"
#include "engines/native/backends.h"
#include "engines/native/runner.h"
#include "engines/tensor_pixels.h"
#include "stream/program.h"

namespace flatout::engines::native {
namespace {

Budget budget_for(const Setup& setup) {
  return {.bytes = setup.activation_bytes > 0 ? Budget::kPlannedShare * setup.activation_bytes
                                              : static_cast<double>(available_memory_bytes()) / 2};
}

class Streamer : public Session {
 public:
  Streamer(graph::Frame frame, graph::Layout layout, const Setup& setup,
           const std::shared_ptr<stream::Backend>& backend, int threads)
      : frame_(std::move(frame)),
        layout_(std::move(layout)),
        placement_(placement_of(setup.target, *backend, threads * setup.target.streams())),
        program_(frame_, {backend, budget_for(setup), {}, spill_folder()}) {
    Dims dims = graph::dims_in(frame_.graph.output_layout, frame_.result());
    const int64_t batch = setup.shapes.front().front();
    if (frame_.graph.output_layout.starts_with('N')) {
      dims.front() = batch;
    } else if (batch > 1) {
      throw Error("its output has no batch");
    }
    output_ = Tensor::zeros(ElementType::kFloat32, dims);
  }

  void set_inputs(const Tensors& inputs) override { input_ = inputs.front().as(output_.type); }

  void run() override {
    for (int64_t item = 0; item < input_.dims.front(); ++item) {
      TensorPixels source(input_, layout_, item);
      TensorPixels sink(output_, frame_.graph.output_layout, item);
      program_.gather(source, [](double) {});
      program_.run(frame_.result().area(), source, sink);
    }
  }

  Tensors outputs() override { return {output_}; }

  records::Placement placement() override { return placement_; }

  records::Copies copies() override {
    const auto seconds = program_.backend().time_copies([&] { run(); });
    return seconds ? records::Copies{(*seconds)[0], (*seconds)[1]} : records::Copies{};
  }

  // The stages take turns many times in a call. Each one's turns are summed.
  std::vector<records::Layers> profile(int calls) override {
    std::vector<records::Layers> all;
    for (int call = 0; call < calls; ++call) {
      for (const auto& pass : program_.passes()) pass.executor->take_stage_seconds();
      run();
      records::Layers& layers = all.emplace_back();
      double clock = 0;
      for (const auto& pass : program_.passes()) {
        const std::vector<double> seconds = pass.executor->take_stage_seconds();
        for (size_t i = 0; i < seconds.size(); clock += seconds[i++]) {
          layers.push_back(describe(*pass.executor, i));
          layers.back().start_seconds = clock;
          layers.back().seconds = seconds[i];
        }
      }
    }
    return all;
  }

 private:
  records::Layer describe(const stream::Executor& executor, size_t index) const {
    const stream::Stages& stages = executor.stages();
    const stream::Stage& stage = stages[index];
    const auto bytes = [](const Shape& shape) {
      return shape.pixels() * static_cast<double>(shape.channels) * sizeof(float);
    };
    const auto items = static_cast<double>(input_.dims.front());
    records::Layer layer{stage.origin.name, stage.origin.op, executor.kernel_name(index),
                         placement_.kind == records::DeviceKind::kCpu ? "CPU" : "GPU",
                         placement_.precision};
    layer.flops = items * stage.flops_per_pixel * stage.shape.pixels();
    layer.bytes = items * bytes(stage.shape);
    for (const stream::Source& source : stage.sources) {
      layer.bytes += items * bytes(stages[source.stage].shape);
    }
    return layer;
  }

  graph::Frame frame_;
  graph::Layout layout_;
  records::Placement placement_;
  stream::Program program_;
  Tensor input_;
  Tensor output_;
};

// One call of the graph on `dims`, with no edge repeated around it.
graph::Frame frame_for(const graph::Network& network, const Dims& dims) {
  if (const auto why = obstacle(network)) throw Error("{}", *why);
  const graph::Layout& layout = network.input_layout();
  const Size size{dims[layout.find('Y')], dims[layout.find('X')]};
  const auto graph = network.lower(size);
  if (!graph || dims[layout.find('C')] != network.input_channels()) {
    throw Error("it does not take an input of {}", format_dims(dims));
  }
  return {*graph, {}, {graph->output().extent(kY), graph->output().extent(kX)}};
}

}  // namespace

Sessions open_sessions(const Setup& setup) {
  std::optional<graph::Network> network;
  graph::Frame frame;
  try {
    const Dims dims = setup.shapes.empty() ? Dims{} : setup.shapes.front();
    network.emplace(graph::read_onnx(setup.model.path),
                    dims.size() == 4 ? std::min(dims[1], dims[3]) : 3);
    frame = frame_for(*network, dims);
  } catch (const Error& error) {
    throw Unsupported("the native engine does not take it: {}", error.what());
  }
  Sessions sessions;
  for (int stream = 0; stream < setup.target.streams(); ++stream) {
    const int threads = setup.target.threads_a_stream().value_or(usable_cores());
    const auto backend = open_backend(setup.target, threads);
    if (stream == 0 && setup.target.device != "cpu" && setup.is_unwatched)
      check_against_cpu(*network, setup.target, backend);
    sessions.push_back(
        std::make_unique<Streamer>(frame, network->input_layout(), setup, backend, threads));
  }
  return sessions;
}

}  // namespace flatout::engines::native
