#include "measure/profiler.h"

#include "core/machine.h"
#include "engines/native/engine.h"
#include "records/placement.h"

namespace flatout::measure {
namespace {

using graph::LayerWork;
using records::Layer;

records::Profile profile_of(const Workload& workload, const engines::Target& target, int64_t batch,
                            double seconds) {
  Worker worker(workload.limits());
  open_in(worker, workload, target, batch, true);
  const messages::Call call{workload.inputs().call(batch, 0)};
  const double patience = patience_seconds(target);
  worker.ask(call, "being profiled", patience);
  const double call_seconds = worker.ask(call, "being profiled", patience).seconds;
  const int calls = static_cast<int>(std::clamp(seconds / call_seconds, 1.0, 30.0));
  const auto reply = worker.ask(messages::Profile{calls}, "being profiled", patience);
  return {records::median_layers(reply.calls), calls, reply.call_seconds};
}

// Engines add to an ONNX or IR node's name when they fuse it. Of a TFLite file they drop the names,
// and keep the order.
void fill_in_work(records::Layers& layers, const std::vector<LayerWork>& work, double growth,
                  bool by_order) {
  std::map<std::string, const LayerWork*> by_name;
  std::vector<const LayerWork*> multiplying;
  for (const LayerWork& node : work) {
    by_name[node.name] = &node;
    if (node.flops > 0) multiplying.push_back(&node);
  }
  if (by_order && std::ranges::count_if(layers, &Layer::multiplies) != std::ssize(multiplying))
    return;
  size_t next = 0;
  const auto node_of = [&](const Layer& layer) -> const LayerWork* {
    if (by_order) return layer.multiplies() ? multiplying[next++] : nullptr;
    if (by_name.contains(layer.name) || !layer.multiplies()) return by_name[layer.name];
    return by_name[layer.name.substr(0, layer.name.find_last_of("/_"))];
  };
  for (Layer& layer : layers) {
    const LayerWork* node = node_of(layer);
    if (node == nullptr) continue;
    if (by_order) layer.name = node->name;
    if (layer.flops == 0 && layer.multiplies()) layer.flops = growth * node->flops;
    if (layer.bytes == 0) layer.bytes = growth * node->bytes;
  }
}

}  // namespace

records::Profile take_profile(const Candidate& candidate, double seconds) {
  const Workload& workload = candidate.workload();
  const int64_t batch = candidate.result().batch;
  engines::Target target = candidate.target();
  // One stream, with its own share of the threads.
  if (const auto threads = target.threads_a_stream())
    target.options["threads"] = std::to_string(*threads);
  target.options.erase("streams");
  return profile_of(workload, target, batch, seconds);
}

records::Profile Profiler::profile_against_peak(const Candidate& candidate) {
  records::Profile profile = take_profile(candidate, 1);
  const records::Result& result = candidate.result();
  const auto lacks_work = [](const Layer& layer) { return layer.multiplies() && layer.flops == 0; };
  // The native engine counts its own, and may give a node a second layer that only moves pixels.
  if (!result.target.starts_with("native") && std::ranges::any_of(profile.layers, lacks_work)) {
    const int64_t growth = result.batch / candidate.workload().inputs().shapes().unit_batch;
    fill_in_work(profile.layers, work_of(candidate.workload()), static_cast<double>(growth),
                 candidate.workload().model().format == graph::Format::kTflite);
  }
  for (Layer& layer : profile.layers) {
    if (layer.name.empty()) layer.name = layer.op;
    if (layer.is_launch) layer.flops = layer.bytes = 0;
  }
  if (result.placement.kind == records::DeviceKind::kCpu) {
    const int threads =
        std::min(usable_cores(), candidate.target().threads_a_stream().value_or(usable_cores()));
    if (!peaks_.contains(threads)) peaks_[threads] = engines::native::measure_peak(threads);
    profile.peak = peaks_[threads];
  }
  return profile;
}

const std::vector<LayerWork>& Profiler::work_of(const Workload& workload) {
  const auto [entry, is_new] = work_.try_emplace(&workload);
  std::vector<LayerWork>& work = entry->second;
  if (!is_new) return work;
  const Shapes& shapes = workload.inputs().shapes();
  if (workload.model().format != graph::Format::kOnnx) {
    return work = graph::declared_work(workload.model(), shapes.unit);
  }
  try {
    // Unoptimised, it runs the file's own nodes, and tells their shapes.
    const auto plain = engines::parse_target("ort:cpu,optimize=0,session.disable_prepacking=1");
    for (const Layer& layer : profile_of(workload, plain, shapes.unit_batch, 0).layers) {
      work.push_back({layer.name, layer.op, layer.flops, layer.bytes});
    }
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    // Without ONNX Runtime the layers have only their times.
    return work;
  }
  return work;
}

}  // namespace flatout::measure
