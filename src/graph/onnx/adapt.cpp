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
    for (const auto& weights : graph_.initializer()) constants_[weights.name()] = &weights;
  }

  void run() {
    nodes_.Swap(graph_.mutable_node());
    for (onnx::NodeProto node : nodes_) {
      if (node.input().empty() || node.output().empty()) {
        note_constant(node);
      } else if (std::ranges::any_of(node.input(), [&](auto& in) { return is_batched(in); })) {
        grow(node);
        if (node.op_type() != "Shape") batched_.insert(node.output().begin(), node.output().end());
      }
      *graph_.add_node() = std::move(node);
    }
  }

 private:
  bool is_batched(const std::string& name) const { return batched_.contains(name); }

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
    if (op == "Concat") {
      for (std::string& input : *node.mutable_input()) repeat_if_constant(input);
    }
  }

  // Such as a transformer's class token.
  void repeat_if_constant(std::string& name) {
    const auto found = constants_.find(name);
    if (found == constants_.end() || found->second->dims_size() < 2) return;
    Ints repeats(found->second->dims_size(), 1);
    repeats[0] = growth_;
    const std::string repeats_name = add_constant(repeats);
    onnx::NodeProto& tile = *graph_.add_node();
    tile.set_op_type("Tile");
    tile.add_input(name);
    tile.add_input(repeats_name);
    name = repeats_name + ".repeated";
    tile.add_output(name);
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
  std::set<std::string> batched_;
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

std::string adapt_onnx(const ModelFile& model, const std::vector<Dims>& shapes, bool widen) {
  const auto proto = parse_onnx(File::open_input(model.path));
  onnx::GraphProto& graph = *proto->mutable_graph();
  make_self_contained(graph, std::filesystem::path(model.path).parent_path(), widen);
  if (overrides_fixed_sizes(model, shapes)) declare_shapes(graph, model, shapes);
  if (const int64_t growth = batch_growth(model, shapes); growth > 1) {
    BatchGrower(*proto, model, growth).run();
  }
  return serialize(*proto);
}

}  // namespace flatout::graph
