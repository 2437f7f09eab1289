#include "evidence/ort_profile.h"
#include "evidence/readers.h"
#include "records/placement.h"

namespace flatout::evidence {

void read_ort_run(Input& input, records::Evidence& evidence) {
  OrtProfile read = read_ort_profile(input);
  if (read.calls.empty()) throw Error("is an ONNX Runtime profile that holds no call");
  records::Run run{.tool = "ort", .has_placement = true};
  records::Result& result = run.result;
  result.load_seconds = read.load_seconds;
  result.calls = static_cast<double>(read.calls.size());
  if (read.calls.size() > 1) {
    result.first_call_seconds = read.call_seconds.front();
    read.calls.erase(read.calls.begin());
    read.call_seconds.erase(read.call_seconds.begin());
  } else {
    evidence.notes.emplace_back("it holds only a first call, which also warms up and compiles");
  }
  const double seconds = std::max(1e-6, median_of(read.call_seconds));
  run.set_figures(seconds, std::nullopt);
  result.profile = {records::median_layers(read.calls), static_cast<int>(read.calls.size()),
                    seconds};

  const records::Layers& layers = result.profile->layers;
  const auto off_host = std::ranges::find_if(layers, [](const records::Layer& layer) {
    return !layer.device.empty() && layer.device != "CPU";
  });
  const std::string device = off_host == layers.end() ? "CPU" : off_host->device;
  result.target = "ort:" + lower_case(device);
  result.placement.precision = records::main_precision(layers);
  if (device != "CPU" && device != "Xnnpack" && device != "Dnnl") {
    result.placement.kind = records::DeviceKind::kAccelerator;
    // TensorRT hands what it can't take to CUDA, on the same device.
    records::Layers placed = layers;
    for (records::Layer& layer : placed) layer.device = layer.device == "CPU" ? "CPU" : device;
    records::count_fallback(placed, device, result.placement);
  }
  double flops = 0;
  double host_seconds = 0;
  for (const records::Layer& layer : layers) {
    flops += layer.flops;
    host_seconds += layer.device == "CPU" || layer.op.starts_with("Memcpy") ? layer.seconds : 0;
  }
  if (host_seconds < 0.01 * seconds)
    result.placement = {.kind = result.placement.kind, .precision = result.placement.precision};
  // A profile doesn't name its model, but its arithmetic tells one from another.
  run.network = flops > 0 || layers.empty() ? fmt::format("{:.2g}", flops) : layers.front().name;
  evidence.runs.push_back(std::move(run));
}

}  // namespace flatout::evidence
