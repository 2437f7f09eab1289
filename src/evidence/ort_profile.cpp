#include "evidence/ort_profile.h"

#include <map>

#include "core/units.h"
#include "evidence/trace_events.h"
#include "graph/model_file.h"

namespace flatout::evidence {
namespace {

using records::Layer;

constexpr std::array<std::string_view, 6> kQueueingProviders{"CUDA", "Tensorrt", "WebGpu",
                                                             "ROCM", "MIGraphX", "Dml"};
constexpr std::string_view kKernelSuffix = "_kernel_time";

double seconds_of(const std::optional<double>& microseconds) {
  return microseconds > 0 && microseconds < 1e18 ? 1e-6 * *microseconds : 0;
}

struct Operands {
  std::vector<Dims> dims;
  std::vector<std::string> types;
  double bytes = 0;
};

Operands read_operands(Object arguments, std::string_view key) {
  static const std::map<std::string, double> sizes{{"float", 4},  {"float16", 2}, {"bfloat16", 2},
                                                   {"double", 8}, {"int32", 4},   {"int64", 8}};
  Operands operands;
  simdjson::dom::array list;
  if (arguments[key].get(list) != simdjson::SUCCESS) return operands;
  for (const Element operand : list) {
    if (!operand.is_object() || Object(operand).size() == 0) continue;
    const auto [type, shape] = *Object(operand).begin();
    if (!shape.is_array()) continue;
    const std::string& name = operands.types.emplace_back(type);
    Dims& dims = operands.dims.emplace_back();
    for (const Element size : simdjson::dom::array(shape))
      dims.push_back(integer_of(size).value_or(0));
    operands.bytes += count_of(dims) * (sizes.contains(name) ? sizes.at(name) : 1);
  }
  return operands;
}

std::string precision_of(const Layer& layer, const Operands& inputs) {
  static const std::map<std::string, std::string> names{{"float", "fp32"},    {"float16", "fp16"},
                                                        {"bfloat16", "bf16"}, {"double", "fp64"},
                                                        {"int8", "int8"},     {"uint8", "int8"}};
  if (layer.op == "DynamicQuantizeMatMul") return "int8";
  return !inputs.types.empty() && names.contains(inputs.types[0]) ? names.at(inputs.types[0]) : "";
}

Layer read_node(const Event& event) {
  const Object arguments = *event.arguments;
  const std::string_view provider = text_at(arguments, "provider");
  Layer layer{.name = std::string(event.name.substr(0, event.name.size() - kKernelSuffix.size())),
              .op = std::string(text_at(arguments, "op_name")),
              .device = std::string(provider.substr(0, provider.find("ExecutionProvider"))),
              .start_seconds = seconds_of(event.start_us),
              .seconds = seconds_of(event.duration_us)};
  const Operands inputs = read_operands(arguments, "input_type_shape");
  const Operands outputs = read_operands(arguments, "output_type_shape");
  layer.kernel = layer.name.ends_with("_nchwc") ? "NCHWc " + layer.op : layer.op;
  layer.precision = precision_of(layer, inputs);
  layer.is_launch = std::ranges::count(kQueueingProviders, layer.device) > 0;
  layer.bytes = inputs.bytes + outputs.bytes;
  // Before version 1.11 there are no shapes, only sizes.
  if (outputs.dims.empty())
    layer.bytes += static_cast<double>(integer_at(arguments, "output_size").value_or(0));
  if (!outputs.dims.empty()) layer.flops = graph::flops_of(layer.op, inputs.dims, outputs.dims[0]);
  return layer;
}

// A node's own event times only the launch. The GPU's kernels follow it in the file.
void add_device_kernel(const Event& event, Layer& layer, bool is_first) {
  if (is_first) {
    layer.kernel = event.name;
    layer.start_seconds = seconds_of(event.start_us);
    layer.seconds = 0;
    layer.is_launch = false;
  }
  layer.seconds += seconds_of(event.duration_us);
}

}  // namespace

OrtProfile read_ort_profile(Input& input) {
  OrtProfile profile;
  records::Layers layers;
  bool follows_node = false;
  read_trace_events(
      input, {[&](const Event& event) {
        if (event.category == "Node" && event.name.ends_with(kKernelSuffix) && event.arguments) {
          layers.push_back(read_node(event));
          follows_node = true;
        } else if (event.category == "Kernel" && !layers.empty()) {
          add_device_kernel(event, layers.back(), std::exchange(follows_node, false));
        } else if (event.name == "model_run") {
          for (Layer& layer : layers) layer.start_seconds -= seconds_of(event.start_us);
          profile.calls.push_back(std::exchange(layers, {}));
          profile.call_seconds.push_back(seconds_of(event.duration_us));
        } else if (event.name.starts_with("model_loading") ||
                   event.name == "session_initialization") {
          profile.load_seconds += seconds_of(event.duration_us);
        }
      }});
  return profile;
}

}  // namespace flatout::evidence
