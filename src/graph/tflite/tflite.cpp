#include <cstring>
#include <map>
#include <set>

#include "core/file.h"
#include "graph/formats.h"
#include "layout_generated.h"

namespace flatout::graph {
namespace {

constexpr PerType<int> kTfliteTypes{0, 1, 18, 10, 9, 3, 7, 16, 2, 15, 4, 12, 6};

enum Code : uint8_t {
  kConv = 3,
  kDepthwiseConv = 4,
  kEmbeddingLookup = 7,
  kFullyConnected = 9,
  kReshape = 22,
  kCustom = 32,
  kGather = 36,
  kTopK = 48,
  kTransposeConv = 67,
  kSuppression = 120,
  kSoftSuppression = 121,
  kBatchMatMul = 126,
};

using Indices = flatbuffers::Vector<int32_t>;

Error damaged() { return Error("is a truncated or damaged TFLite model"); }

template <class Item>
auto item_of(const flatbuffers::Vector<Item>* list, int64_t index) {
  if (list == nullptr || index < 0 || index >= list->size()) throw damaged();
  return list->Get(index);
}

Dims to_dims(const Indices* list) {
  return list == nullptr ? Dims{} : Dims(list->begin(), list->end());
}

// The main graph of a verified file. LiteRT crashes on a damaged one.
class Flatbuffer {
 public:
  explicit Flatbuffer(const std::string& path) {
    const File file = File::open_input(path);
    if (file.size() >= INT32_MAX) throw Error("is over 2 GB");
    bytes_ = file.read_at(0, file.size());
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()), bytes_.size());
    if (!tflite::VerifyModelBuffer(verifier)) throw damaged();
    if (graph().operators() == nullptr || model().buffers() == nullptr) throw damaged();
    for (const tflite::Buffer* buffer : *model().buffers()) {
      if (buffer->size() > bytes_.size() || buffer->offset() > bytes_.size() - buffer->size()) {
        throw damaged();
      }
    }
  }

  const tflite::Model& model() const { return *tflite::GetModel(bytes_.data()); }
  const tflite::Graph& graph() const { return *item_of(model().graphs(), 0); }
  const tflite::Tensor& tensor(int64_t index) const { return *item_of(graph().tensors(), index); }
  std::string name(int64_t index) const { return flatbuffers::GetString(tensor(index).name()); }
  Dims dims(int64_t index) const { return to_dims(tensor(index).shape()); }
  std::optional<ElementType> type(int64_t index) const {
    return type_with(kTfliteTypes, tensor(index).type());
  }
  int code(const tflite::Operator& op) const {
    const tflite::Code& code = *item_of(model().codes(), op.code_index());
    return std::max<int>(code.narrow(), code.wide());
  }
  // Empty unless the tensor is a constant.
  std::span<const uint8_t> data(int64_t index) const {
    const tflite::Buffer& buffer = *item_of(model().buffers(), tensor(index).buffer());
    if (buffer.data() != nullptr) return {buffer.data()->data(), buffer.data()->size()};
    return {reinterpret_cast<const uint8_t*>(bytes_.data()) + buffer.offset(), buffer.size()};
  }

  // `at` points into the file.
  void overwrite(const void* at, int64_t value) {
    const auto narrow = static_cast<int32_t>(value);
    std::memcpy(&bytes_[static_cast<const char*>(at) - bytes_.data()], &narrow, sizeof(narrow));
  }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// The places of the first sizes that hold the batch: those of activations, and of reshapes.
std::set<const void*> batch_places(const Flatbuffer& file) {
  std::set<const void*> places;
  const auto add = [&](const Indices* dims) {
    if (dims != nullptr && dims->size() > 1) places.insert(dims->data());
  };
  for (const tflite::Operator* op : *file.graph().operators()) {
    for (const int64_t output : to_dims(op->outputs())) {
      const Dims dims = file.dims(output);
      if (!dims.empty() && dims[0] == 1) add(file.tensor(output).shape());
    }
    if (file.code(*op) != kReshape) continue;
    if (const auto* options = op->options_as_Reshape()) add(options->shape());
    const Dims inputs = to_dims(op->inputs());
    if (inputs.size() == 2 && inputs[1] >= 0 && file.data(inputs[1]).size() > sizeof(int32_t)) {
      places.insert(file.data(inputs[1]).data());
    }
  }
  return places;
}

double flops_of(const Flatbuffer& file, const tflite::Operator& op) {
  const int code = file.code(op);
  const bool has_filters = code == kConv || code == kFullyConnected || code == kTransposeConv;
  if (!has_filters && code != kDepthwiseConv && code != kBatchMatMul) return 0;
  const Dims first = file.dims(item_of(op.inputs(), code == kTransposeConv ? 2 : 0));
  const Dims weights = file.dims(item_of(op.inputs(), 1));
  const double outputs = count_of(file.dims(item_of(op.outputs(), 0)));
  if (first.empty() || weights.empty()) return 0;
  const auto per = [&](int64_t dim) { return 2 * count_of(weights) / static_cast<double>(dim); };
  if (code == kBatchMatMul) return 2 * outputs * static_cast<double>(first.back());
  if (code == kTransposeConv) return count_of(first) * per(weights.back());
  return outputs * per(code == kDepthwiseConv ? weights.back() : weights.front());
}

void read_signatures(const Flatbuffer& file, const std::map<int64_t, size_t>& input_at,
                     ModelFile& model) {
  if (file.model().signatures() == nullptr) return;
  for (const tflite::Signature* signature : *file.model().signatures()) {
    model.signatures.push_back(flatbuffers::GetString(signature->key()));
    if (signature->graph() != 0 || signature->inputs() == nullptr) continue;
    model.signature = model.signatures.size() - 1;
    for (const tflite::Port* port : *signature->inputs()) {
      if (input_at.contains(port->tensor()))
        model.inputs[input_at.at(port->tensor())].alias = flatbuffers::GetString(port->name());
    }
  }
}

}  // namespace

void describe_tflite(ModelFile& model) {
  const Flatbuffer file(model.path);
  std::map<int64_t, size_t> input_at;
  for (const int64_t index : to_dims(file.graph().inputs())) {
    const auto type = file.type(index);
    if (!type) throw Error("its input '{}' is not a tensor of plain numbers", file.name(index));
    const Dims declared = to_dims(file.tensor(index).declared_shape());
    const Dims dims = file.dims(index);
    input_at[index] = model.inputs.size();
    model.inputs.push_back(
        {file.name(index), *type, declared.size() == dims.size() ? declared : dims});
  }
  for (const int64_t index : to_dims(file.graph().outputs())) {
    model.outputs.push_back(file.name(index));
    model.output_rows.push_back(file.dims(index).empty() ? -1 : file.dims(index)[0]);
  }
  read_signatures(file, input_at, model);

  std::map<bool, double> flops_by_quantised;
  for (const tflite::Operator* op : *file.graph().operators()) {
    if (const double flops = flops_of(file, *op); flops > 0) {
      const auto type = file.type(item_of(op->inputs(), 1));
      flops_by_quantised[!type || !is_real(*type)] += flops;
    }
    const int code = file.code(*op);
    // The usual custom operator is a detector's last step.
    model.picks |=
        code == kCustom || code == kTopK || code == kSuppression || code == kSoftSuppression;
    if (code != kGather && code != kEmbeddingLookup) continue;
    const int indices = item_of(op->inputs(), code == kGather ? 1 : 0);
    const Dims table = file.dims(item_of(op->inputs(), code == kGather ? 0 : 1));
    if (input_at.contains(indices) && table.size() == 2) {
      note_table(model.inputs[input_at[indices]], table[0]);
    }
  }
  if (flops_by_quantised[true] > flops_by_quantised[false]) model.precision = "int8";
}

std::string adapt_tflite(const ModelFile& model, const std::vector<Dims>& shapes) {
  Flatbuffer file(model.path);
  const int64_t growth = batch_growth(model, shapes);
  for (const void* place : growth > 1 ? batch_places(file) : std::set<const void*>{}) {
    int32_t size = 0;
    std::memcpy(&size, place, sizeof(size));
    if (size > 0) file.overwrite(place, size * growth);
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    const tflite::Tensor& input = file.tensor(item_of(file.graph().inputs(), static_cast<int>(i)));
    for (const Indices* dims : {input.shape(), input.declared_shape()}) {
      if (dims == nullptr || dims->size() != shapes[i].size()) continue;
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
        file.overwrite(dims->data() + axis, shapes[i][axis]);
      }
    }
  }
  return file.take();
}

std::vector<LayerWork> tflite_work(const ModelFile& model) {
  const Flatbuffer file(model.path);
  std::vector<LayerWork> layers;
  for (const tflite::Operator* op : *file.graph().operators()) {
    const Dims outputs = to_dims(op->outputs());
    LayerWork& layer = layers.emplace_back();
    layer.name = outputs.empty() ? "" : file.name(outputs[0]);
    layer.flops = flops_of(file, *op);
    for (const Dims& tensors : {to_dims(op->inputs()), outputs}) {
      for (const int64_t index : tensors) {
        if (index < 0) continue;
        const int64_t size = size_of(file.type(index).value_or(ElementType::kInt8));
        layer.bytes += count_of(file.dims(index)) * static_cast<double>(size);
      }
    }
  }
  return layers;
}

}  // namespace flatout::graph
