#include "graph/onnx/proto.h"

#include "core/units.h"
#include "graph/onnx/tensor.h"

namespace flatout::graph {
namespace {

using onnx::TensorProto;

// What people have in hand when they believe that they have an ONNX file.
std::string what_it_is_instead(const std::string& start) {
  const std::string text = lower_case(start);
  const std::string recipe =
      ". Load it into its network in PyTorch (for upscalers, "
      "spandrel.ModelLoader().load_from_file(FILE).model does that), then: "
      "torch.onnx.export(network.eval(), torch.rand(1, 3, 64, 64), 'model.onnx', "
      "input_names=['x'], dynamic_axes={'x': {2: 'height', 3: 'width'}})";
  if (text.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer: the model itself was not downloaded (try 'git lfs pull')";
  }
  if (text.contains("<html") || text.contains("<!doctype")) {
    return "is a web page, not a model: download the raw file";
  }
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\2")) {
    return "is an archive or a PyTorch checkpoint, not an ONNX model" + recipe;
  }
  if (start.find("{\"") == 8) return "is a safetensors file of weights, not an ONNX model" + recipe;
  if (start.find("TFL3") == 4) return "is a TensorFlow Lite model, not an ONNX model";
  // Every ONNX file starts with field 1, its format version.
  if (start.starts_with('\x08')) return "is a truncated or damaged ONNX model";
  return "is not an ONNX model";
}

}  // namespace

std::shared_ptr<onnx::ModelProto> parse_onnx(const File& file) {
  if (file.size() > INT32_MAX) throw Error("is over 2 GB, which no ONNX file can be");
  auto proto = std::make_shared<onnx::ModelProto>();
  if (!proto->ParseFromFileDescriptor(file.descriptor()) || proto->graph().output().empty() ||
      proto->opset_import().empty()) {
    throw Error("{}", what_it_is_instead(file.read_at(0, 512)));
  }
  return proto;
}

void make_self_contained(onnx::GraphProto& graph, const std::filesystem::path& folder, bool widen) {
  const auto is_widened = [&](int64_t type) { return widen && type == TensorProto::FLOAT16; };
  const auto tensor = [&](TensorProto& data) {
    load_external_data(data, folder);
    if (is_widened(data.data_type())) encode_tensor(decode_tensor(data).value(), data);
  };
  for (auto& weights : *graph.mutable_initializer()) tensor(weights);
  for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
    for (auto& port : *ports) {
      if (!is_widened(port.type().tensor_type().elem_type())) continue;
      port.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
    }
  }
  graph.clear_value_info();
  for (auto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) tensor(*attribute.mutable_t());
      if (attribute.has_g()) make_self_contained(*attribute.mutable_g(), folder, widen);
      if (attribute.name() == "to" && is_widened(attribute.i())) {
        attribute.set_i(TensorProto::FLOAT);
      }
    }
  }
}

std::string serialize(const onnx::ModelProto& proto) {
  if (proto.ByteSizeLong() > INT32_MAX) throw Error("its weights are over 2 GB");
  return proto.SerializeAsString();
}

}  // namespace flatout::graph
