#include <unordered_set>

#include "core/overloaded.h"
#include "core/units.h"
#include "graph/onnx/onnx_model.h"
#include "graph/onnx/proto.h"
#include "graph/onnx/tensor.h"

namespace flatout::graph {
namespace {

using onnx::AttributeProto;

AttributeProto::AttributeType write_attribute(const Attribute& attribute, AttributeProto& proto) {
  return std::visit(Overloaded{
                        [&](std::monostate) { return AttributeProto::UNDEFINED; },
                        [&](int64_t value) {
                          proto.set_i(value);
                          return AttributeProto::INT;
                        },
                        [&](float value) {
                          proto.set_f(value);
                          return AttributeProto::FLOAT;
                        },
                        [&](const std::string& value) {
                          proto.set_s(value);
                          return AttributeProto::STRING;
                        },
                        [&](const Ints& values) {
                          proto.mutable_ints()->Add(values.begin(), values.end());
                          return AttributeProto::INTS;
                        },
                        [&](const std::vector<float>& values) {
                          proto.mutable_floats()->Add(values.begin(), values.end());
                          return AttributeProto::FLOATS;
                        },
                        [&](const Constant& value) {
                          encode_tensor(value, *proto.mutable_t());
                          return AttributeProto::TENSOR;
                        },
                    },
                    attribute);
}

void write_node(const OnnxNode& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.origin.op);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const std::string& output : node.outputs) proto.add_output(output);
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(write_attribute(value, attribute));
  }
}

}  // namespace

std::string serialize_with_sizes(const OnnxModel& model, const Ints& input_dims) {
  onnx::ModelProto proto = *model.proto;
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.clear_node();
  for (const OnnxNode& node : model.nodes) {
    if (node.index_in_file) {
      *graph.add_node() = model.proto->graph().node(*node.index_in_file);
    } else {
      write_node(node, *graph.add_node());
    }
  }
  graph.clear_output();
  for (const auto& output : model.proto->graph().output()) {
    if (output.name() != model.outputs.front().name) continue;
    (*graph.add_output() = output).mutable_type()->mutable_tensor_type()->clear_shape();
  }
  // Old files list their weights as inputs too.
  graph.clear_input();
  std::unordered_set<std::string> weights;
  for (const auto& tensor : graph.initializer()) weights.insert(tensor.name());
  for (const auto& input : model.proto->graph().input()) {
    if (weights.contains(input.name())) *graph.add_input() = input;
  }
  const Port& image = model.inputs.front();
  graph.add_input()->set_name(image.name);
  auto& tensor = *graph.mutable_input()->rbegin()->mutable_type()->mutable_tensor_type();
  // ONNX has no name "FLOAT32", and a parse that fails leaves the type alone.
  auto type = onnx::TensorProto::FLOAT;
  onnx::TensorProto_DataType_Parse(upper_case(image.type), &type);
  tensor.set_elem_type(type);
  for (const int64_t size : input_dims) {
    auto& dim = *tensor.mutable_shape()->add_dim();
    if (size > 0) dim.set_dim_value(size);
  }
  return serialize(proto);
}

}  // namespace flatout::graph
