#include "evidence/ort_profile.h"

#include <map>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/units.h"
#include "graph/model_file.h"

namespace flatout::evidence {
namespace {

using nlohmann::json;
using records::Layer;

constexpr std::array<std::string_view, 6> kQueueingProviders{"CUDA", "Tensorrt", "WebGpu",
                                                             "ROCM", "MIGraphX", "Dml"};
constexpr std::string_view kKernelSuffix = "_kernel_time";

double seconds_of(const json& event, const char* key) { return 1e-6 * event.value(key, 0.0); }

struct Operands {
  std::vector<Dims> dims;
  std::vector<std::string> types;
  double bytes = 0;
};

Operands read_operands(const json& arguments, const char* key) {
  static const std::map<std::string, double> sizes{{"float", 4},  {"float16", 2}, {"bfloat16", 2},
                                                   {"double", 8}, {"int32", 4},   {"int64", 8}};
  Operands operands;
  for (const json& operand : arguments.value(key, json::array())) {
    if (!operand.is_object() || operand.empty()) continue;
    const std::string& type = operands.types.emplace_back(operand.begin().key());
    const Dims& dims = operands.dims.emplace_back(operand.front().get<Dims>());
    operands.bytes += count_of(dims) * (sizes.contains(type) ? sizes.at(type) : 1);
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

Layer read_node(const json& event, const std::string& name) {
  const json& arguments = event.at("args");
  const std::string provider = arguments.value("provider", "");
  Layer layer{.name = name.substr(0, name.size() - kKernelSuffix.size()),
              .op = arguments.value("op_name", ""),
              .device = provider.substr(0, provider.find("ExecutionProvider")),
              .start_seconds = seconds_of(event, "ts"),
              .seconds = seconds_of(event, "dur")};
  const Operands inputs = read_operands(arguments, "input_type_shape");
  const Operands outputs = read_operands(arguments, "output_type_shape");
  layer.kernel = layer.name.ends_with("_nchwc") ? "NCHWc " + layer.op : layer.op;
  layer.precision = precision_of(layer, inputs);
  layer.is_launch = std::ranges::count(kQueueingProviders, layer.device) > 0;
  layer.bytes = inputs.bytes + outputs.bytes;
  if (!outputs.dims.empty()) layer.flops = graph::flops_of(layer.op, inputs.dims, outputs.dims[0]);
  return layer;
}

// A node's own event times only the launch. The GPU's kernels follow it in the file.
void add_device_kernel(const json& event, Layer& layer, bool is_first) {
  if (is_first) {
    layer.kernel = event.value("name", "");
    layer.start_seconds = seconds_of(event, "ts");
    layer.seconds = 0;
    layer.is_launch = false;
  }
  layer.seconds += seconds_of(event, "dur");
}

std::vector<records::Layers> read_calls(const json& events) {
  std::vector<records::Layers> calls;
  records::Layers layers;
  bool follows_node = false;
  for (const json& event : events) {
    const std::string category = event.value("cat", "");
    const std::string name = event.value("name", "");
    if (category == "Node" && name.ends_with(kKernelSuffix)) {
      layers.push_back(read_node(event, name));
      follows_node = true;
    } else if (category == "Kernel" && !layers.empty()) {
      add_device_kernel(event, layers.back(), std::exchange(follows_node, false));
    } else if (name == "model_run") {
      for (Layer& layer : layers) layer.start_seconds -= seconds_of(event, "ts");
      calls.push_back(std::exchange(layers, {}));
    }
  }
  return calls;
}

}  // namespace

std::vector<records::Layers> read_ort_profile(std::string_view text) {
  try {
    return read_calls(json::parse(text));
  } catch (const json::exception& error) {
    throw Error("ONNX Runtime's profile cannot be read: {}", error.what());
  }
}

}  // namespace flatout::evidence
