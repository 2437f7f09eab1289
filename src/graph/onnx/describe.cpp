#include <map>
#include <set>

#include "core/units.h"
#include "graph/formats.h"
#include "graph/onnx/proto.h"
#include "graph/onnx/types.h"

namespace flatout::graph {
namespace {

using onnx::TensorProto;

InputSpec read_input(const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  const auto type = type_with(kOnnxTypes, tensor.elem_type());
  if (!type) throw Error("its input '{}' is not a tensor of plain numbers", info.name());
  InputSpec input{.name = info.name(), .type = *type, .has_rank = tensor.has_shape()};
  for (const auto& dim : tensor.shape().dim()) {
    input.dims.push_back(dim.dim_value() > 0 ? dim.dim_value() : -1);
    input.dim_names.push_back(dim.dim_param());
  }
  return input;
}

std::string precision_of(const onnx::GraphProto& graph) {
  std::map<int, double> values;
  for (const auto& weights : graph.initializer()) {
    values[weights.data_type()] += count_of({weights.dims().begin(), weights.dims().end()});
  }
  for (const auto& node : graph.node()) {
    const std::string& op = node.op_type();
    if (op.starts_with("QLinear") || op.ends_with("QuantizeLinear") || op.ends_with("Integer")) {
      return "int8";
    }
    for (const auto& attribute : node.attribute()) {
      const auto& dims = attribute.t().dims();
      values[attribute.t().data_type()] += count_of({dims.begin(), dims.end()});
    }
  }
  for (const auto& input : graph.input()) values[input.type().tensor_type().elem_type()] += 1;
  if (values[TensorProto::FLOAT16] > values[TensorProto::FLOAT]) return "fp16";
  return values[TensorProto::BFLOAT16] > values[TensorProto::FLOAT] ? "bf16" : "fp32";
}

void find_tables(const onnx::GraphProto& graph, std::vector<InputSpec>& inputs) {
  static const std::set<std::string> keep_values{"Cast",    "Flatten",   "Identity", "Reshape",
                                                 "Squeeze", "Transpose", "Unsqueeze"};
  std::map<std::string, InputSpec*> holders;
  for (InputSpec& input : inputs) holders[input.name] = &input;
  std::map<std::string, int64_t> rows;
  for (const auto& weights : graph.initializer()) {
    if (weights.dims_size() == 2) rows[weights.name()] = weights.dims(0);
  }
  for (const auto& node : graph.node()) {
    if (node.input().empty() || node.output().empty()) continue;
    if (keep_values.contains(node.op_type()) && holders.contains(node.input(0))) {
      holders[node.output(0)] = holders[node.input(0)];
    }
    if (node.op_type() == "Gather" && node.input_size() == 2 && holders.contains(node.input(1))) {
      note_table(*holders[node.input(1)], rows[node.input(0)]);
    }
  }
}

bool picks(const onnx::GraphProto& graph) {
  return std::ranges::any_of(graph.node(), [](const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    return op == "TopK" || op == "NonZero" || op == "NonMaxSuppression" || contains(op, "NMS") ||
           std::ranges::any_of(node.attribute(),
                               [](const auto& attribute) { return picks(attribute.g()); });
  });
}

// Of all the tensors that make_self_contained would load.
void find_external_files(const onnx::GraphProto& graph, std::set<std::string>& files) {
  const auto note = [&](const TensorProto& tensor) {
    for (const auto& field : tensor.external_data()) {
      if (field.key() == "location") files.insert(field.value());
    }
  };
  for (const auto& weights : graph.initializer()) note(weights);
  for (const auto& node : graph.node()) {
    for (const auto& attribute : node.attribute()) {
      note(attribute.t());
      find_external_files(attribute.g(), files);
    }
  }
}

}  // namespace

void describe_onnx(ModelFile& model) {
  const auto proto = parse_onnx(File::open_input(model.path));
  const onnx::GraphProto& graph = proto->graph();
  std::set<std::string> files;
  find_external_files(graph, files);
  model.weight_files.assign(files.begin(), files.end());
  std::set<std::string> initialised;
  for (const auto& weights : graph.initializer()) initialised.insert(weights.name());
  for (const auto& input : graph.input()) {
    if (!initialised.contains(input.name())) model.inputs.push_back(read_input(input));
  }
  for (const auto& output : graph.output()) {
    model.outputs.push_back(output.name());
    const auto& dims = output.type().tensor_type().shape().dim();
    model.output_rows.push_back(dims.empty() || dims[0].dim_value() <= 0 ? -1
                                                                         : dims[0].dim_value());
  }
  model.picks = picks(graph);
  model.precision = precision_of(graph);
  find_tables(graph, model.inputs);
}

}  // namespace flatout::graph
