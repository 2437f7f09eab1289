#include <unordered_set>

#include "core/file.h"
#include "core/units.h"
#include "graph/onnx/onnx_model.h"
#include "graph/onnx/proto.h"
#include "graph/onnx/tensor.h"

namespace flatout::graph {
namespace {

namespace fs = std::filesystem;
using onnx::AttributeProto;

constexpr int kMaxNodes = 20000;

Port read_port(const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  Port port{info.name(), lower_case(onnx::TensorProto_DataType_Name(tensor.elem_type())), {}};
  if (port.type == "float") port.type = "float32";
  for (const auto& dim : tensor.shape().dim()) {
    port.dims.push_back({std::max<int64_t>(dim.dim_value(), 0), dim.dim_param()});
  }
  return port;
}

Attribute read_attribute(const AttributeProto& attribute) {
  switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.i();
    case AttributeProto::FLOAT:
      return attribute.f();
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return Ints(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
    case AttributeProto::TENSOR:
      if (auto constant = decode_tensor(attribute.t())) return *std::move(constant);
      return {};
    default:
      return {};
  }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

OnnxNode read_node(const onnx::NodeProto& proto, int index) {
  OnnxNode node{{proto.op_type(), proto.name()},
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()},
                {},
                index};
  if (!is_standard(proto.domain())) node.origin.op = proto.domain() + "." + proto.op_type();
  if (node.outputs.empty()) throw Error("its {} has no output", node.origin.describe());
  if (node.origin.name.empty()) node.origin.name = node.outputs[0];
  for (const auto& attribute : proto.attribute()) {
    node.attributes[attribute.name()] = read_attribute(attribute);
  }
  return node;
}

// ONNX asks for this order, but some converters don't keep it and ONNX Runtime forgives them.
std::vector<OnnxNode> producers_first(std::vector<OnnxNode> nodes) {
  std::unordered_set<std::string> unmade;
  for (const OnnxNode& node : nodes) unmade.insert(node.outputs.begin(), node.outputs.end());
  unmade.erase("");
  std::unordered_map<std::string, std::vector<size_t>> waiting;
  std::vector<OnnxNode> sorted;
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (std::vector<size_t> candidates{next}; !candidates.empty();) {
      const size_t index = candidates.back();
      candidates.pop_back();
      OnnxNode& node = nodes[index];
      const auto missing =
          std::ranges::find_if(node.inputs, [&](const auto& in) { return unmade.contains(in); });
      if (missing != node.inputs.end()) {
        waiting[*missing].push_back(index);
        continue;
      }
      for (const std::string& output : node.outputs) {
        unmade.erase(output);
        if (auto released = waiting.extract(output)) {
          candidates.insert(candidates.end(), released.mapped().begin(), released.mapped().end());
        }
      }
      sorted.push_back(std::move(node));
    }
  }
  if (sorted.size() != nodes.size()) throw Error("its graph has a cycle");
  return sorted;
}

OnnxModel convert(const std::shared_ptr<onnx::ModelProto>& proto) {
  OnnxModel model;
  model.proto = proto;
  model.bytes = static_cast<int64_t>(proto->ByteSizeLong());
  for (const auto& opset : proto->opset_import()) {
    if (is_standard(opset.domain())) model.opset = opset.version();
  }
  const onnx::GraphProto& graph = proto->graph();
  std::unordered_set<std::string> initialised;
  for (const auto& tensor : graph.initializer()) {
    initialised.insert(tensor.name());
    if (auto constant = decode_tensor(tensor)) model.weights.emplace(tensor.name(), *constant);
  }
  for (const auto& input : graph.input()) {
    if (!initialised.contains(input.name())) model.inputs.push_back(read_port(input));
  }
  for (const auto& output : graph.output()) model.outputs.push_back(read_port(output));
  for (int i = 0; i < graph.node_size(); ++i) model.nodes.push_back(read_node(graph.node(i), i));
  model.nodes = producers_first(std::move(model.nodes));
  return model;
}

}  // namespace

OnnxModel read_onnx(const fs::path& path) {
  const File file = File::open_input(path);
  try {
    const auto proto = parse_onnx(file);
    if (proto->graph().node_size() > kMaxNodes) throw Error("has more than {} nodes", kMaxNodes);
    make_self_contained(*proto->mutable_graph(), path.parent_path(), true);
    return convert(proto);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace flatout::graph
