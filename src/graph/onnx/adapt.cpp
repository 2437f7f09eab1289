#include <deque>
#include <map>
#include <set>

#include "graph/formats.h"
#include "graph/onnx/proto.h"
#include "graph/onnx/tensor.h"

namespace flatout::graph {
namespace {

// Exporters that fix the batch also write it into reshapes and resizes, and fold it into constants.
class BatchGrower {
 public:
  BatchGrower(onnx::ModelProto& proto, const ModelFile& model, int64_t growth)
      : proto_(proto), graph_(*proto.mutable_graph()), growth_(growth) {
    for (const InputSpec& input : model.inputs) batched_.insert(input.name);
    live_ = batched_;
    for (const auto& weights : graph_.initializer()) constants_[weights.name()] = &weights;
  }

  void run() {
    nodes_.Swap(graph_.mutable_node());
    for (onnx::NodeProto node : nodes_) {
      const auto reads = [&](const std::set<std::string>& names) {
        return std::ranges::any_of(node.input(),
                                   [&](const auto& in) { return names.contains(in); });
      };
      note_constant(node);
      const bool is_batched = reads(batched_) && node.op_type() != "Shape";
      if (is_batched) grow(node);
      if (is_batched) batched_.insert(node.output().begin(), node.output().end());
      if (reads(live_)) live_.insert(node.output().begin(), node.output().end());
      *graph_.add_node() = std::move(node);
    }
  }

 private:
  void note_constant(const onnx::NodeProto& node) {
    if (node.op_type() != "Constant" || node.attribute().empty() || node.output().empty()) return;
    constants_[node.output(0)] = &kept_.emplace_back(node.attribute(0).t());
  }

  void grow(onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    const int size_input = op == "Resize" ? 3 : 1;
    if ((op == "Reshape" || op == "Resize") && node.input_size() > size_input) {
      const auto found = constants_.find(node.input(size_input));
      const auto size = found == constants_.end() ? std::nullopt : decode_tensor(*found->second);
      if (!size || size->size() == 0 || size->integer(0) <= 0) return;
      Ints dims = size->integers();
      dims[0] *= growth_;
      node.set_input(size_input, add_constant(dims));
    }
    if (op == "Concat" && !node.attribute().empty() && node.attribute(0).i() != 0) {
      for (std::string& input : *node.mutable_input()) repeat_if_constant(input);
    }
  }

  // Such as a transformer's class token.
  void repeat_if_constant(std::string& name) {
    if (live_.contains(name)) return;
    onnx::NodeProto& repeat = *graph_.add_node();
    repeat.set_op_type("Concat");
    onnx::AttributeProto& axis = *repeat.add_attribute();
    axis.set_name("axis");
    axis.set_type(onnx::AttributeProto::INT);
    axis.set_i(0);
    for (int64_t i = 0; i < growth_; ++i) repeat.add_input(name);
    name = fmt::format("flatout.repeated.{}", graph_.node_size());
    repeat.add_output(name);
  }

  std::string add_constant(const Ints& values) {
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("flatout.batch.{}", graph_.initializer_size()));
    encode_tensor(Constant::list(values), tensor);
    // Before version 4, each initializer had to be an input too.
    proto_.set_ir_version(std::max<int64_t>(proto_.ir_version(), 4));
    return tensor.name();
  }

  onnx::ModelProto& proto_;
  onnx::GraphProto& graph_;
  int64_t growth_;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes_;
  std::set<std::string> live_;     // All that depends on the inputs, or on their shapes.
  std::set<std::string> batched_;  // What depends on their values.
  std::map<std::string, const onnx::TensorProto*> constants_;
  std::deque<onnx::TensorProto> kept_;
};

void declare_shapes(onnx::GraphProto& graph, const ModelFile& model,
                    const std::vector<Dims>& shapes) {
  for (auto& output : *graph.mutable_output()) {
    output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  for (auto& input : *graph.mutable_input()) {
    const auto spec = std::ranges::find(model.inputs, input.name(), &InputSpec::name);
    if (spec == model.inputs.end()) continue;
    auto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
    shape.clear_dim();
    for (const int64_t dim : shapes[spec - model.inputs.begin()]) {
      shape.add_dim()->set_dim_value(dim);
    }
  }
}

}  // namespace

std::string adapt_onnx(const ModelFile& model, const std::vector<Dims>& shapes, Wishes wishes) {
  const auto proto = parse_onnx(File::open_input(model.path));
  onnx::GraphProto& graph = *proto->mutable_graph();
  make_self_contained(graph, std::filesystem::path(model.path).parent_path(), wishes.widened);
  if (wishes.fixed) declare_shapes(graph, model, shapes);
  if (const int64_t growth = batch_growth(model, shapes); growth > 1) {
    BatchGrower(*proto, model, growth).run();
  }
  return serialize(*proto);
}

}  // namespace flatout::graph
