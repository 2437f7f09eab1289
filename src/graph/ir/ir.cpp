#include <map>
#include <pugixml.hpp>

#include "core/error.h"
#include "core/units.h"
#include "graph/formats.h"

namespace flatout::graph {
namespace {

constexpr PerType<std::string_view> kIrTypes{"f32", "f16", "bf16", "f64", "i8",  "u8",     "i16",
                                             "u16", "i32", "u32",  "i64", "u64", "boolean"};

class Net {
 public:
  explicit Net(const std::string& path) {
    const pugi::xml_parse_result result = document_.load_file(path.c_str());
    if (!result) throw Error("is a truncated or damaged OpenVINO IR: {}", result.description());
    if (!layers()) throw Error("is not an OpenVINO IR: it has no layers");
    for (const pugi::xml_node layer : layers()) by_id_[layer.attribute("id").value()] = layer;
    for (const pugi::xml_node edge : document_.child("net").child("edges")) {
      edges_[{edge.attribute("to-layer").value(), edge.attribute("to-port").value()}] = edge;
    }
  }

  pugi::xml_node layers() const { return document_.child("net").child("layers"); }

  // The output port that feeds port `port` of `layer`.
  pugi::xml_node source(pugi::xml_node layer, const char* port) {
    const pugi::xml_node edge = edges_[{layer.attribute("id").value(), port}];
    return by_id_[edge.attribute("from-layer").value()].child("output").find_child_by_attribute(
        "id", edge.attribute("from-port").value());
  }

 private:
  pugi::xml_document document_;
  std::map<std::string, pugi::xml_node> by_id_;
  std::map<std::pair<std::string, std::string>, pugi::xml_node> edges_;
};

std::string_view type_of(pugi::xml_node layer) { return layer.attribute("type").value(); }
pugi::xml_node layer_of(pugi::xml_node port) { return port.parent().parent(); }

Dims dims_of(pugi::xml_node port) {
  Dims dims;
  for (const pugi::xml_node dim : port.children("dim")) {
    dims.push_back(std::max<int64_t>(dim.text().as_llong(), -1));
  }
  return dims;
}

// Older files name only their layers.
std::string name_of(pugi::xml_node port) {
  const std::string names = port.attribute("names").value();
  if (names.empty() || contains(names, "\\")) return layer_of(port).attribute("name").value();
  const std::vector<std::string> all = split(names, ',');
  const auto shared = std::ranges::find(all, layer_of(port).attribute("name").value());
  return shared == all.end() ? all.front() : *shared;
}

double layer_flops(std::string_view type, const std::vector<Dims>& inputs, const Dims& output) {
  if (type == "MatMul") return graph::flops_of(type, inputs, output);
  if (!contains(type, "Convolution") || inputs.size() < 2 || inputs[1].size() < 3) return 0;
  // A grouped convolution's weights have one more dimension in front.
  const Dims weights(inputs[1].begin() + (type.starts_with("Group") ? 1 : 0), inputs[1].end());
  return graph::flops_of(contains(type, "Backprop") ? "ConvTranspose" : "Conv",
                         {inputs[0], weights}, output);
}

}  // namespace

void describe_ir(ModelFile& model) {
  Net net(model.path);
  bool has_weights = false;
  for (const pugi::xml_node layer : net.layers()) {
    const std::string_view type = type_of(layer);
    has_weights |= type == "Const";
    if (type == "FakeQuantize") model.precision = "int8";
    model.picks |= type == "TopK" || type == "NonZero" || type == "NonMaxSuppression" ||
                   type == "DetectionOutput";
    if (type == "Result") {
      model.outputs.push_back(name_of(net.source(layer, "0")));
      const Dims dims = dims_of(layer.child("input").child("port"));
      model.output_rows.push_back(dims.empty() ? -1 : dims[0]);
    }
    if (type != "Parameter") continue;
    const pugi::xml_node port = layer.child("output").child("port");
    const auto element = type_with(kIrTypes, layer.child("data").attribute("element_type").value());
    if (!element) throw Error("its input '{}' is not a tensor of plain numbers", name_of(port));
    model.inputs.push_back({name_of(port), *element, dims_of(port)});
  }
  for (const pugi::xml_node layer : net.layers()) {
    const std::string_view element = layer.child("data").attribute("element_type").value();
    const bool is_filter = dims_of(layer.child("output").child("port")).size() > 1;
    if (element == "f16" && is_filter && model.precision == "fp32") model.precision = "fp16";
    if (type_of(layer) != "Gather") continue;
    pugi::xml_node indices = net.source(layer, "1");
    if (type_of(layer_of(indices)) == "Convert") indices = net.source(layer_of(indices), "0");
    const auto input = std::ranges::find(model.inputs, name_of(indices), &InputSpec::name);
    const Dims table = dims_of(net.source(layer, "0"));
    if (input != model.inputs.end() && table.size() == 2) note_table(*input, table[0]);
  }
  const auto weights = std::filesystem::path(model.path).replace_extension(".bin");
  if (has_weights) model.weight_files = {weights.filename()};
}

std::vector<LayerWork> ir_work(const ModelFile& model) {
  const Net net(model.path);
  std::vector<LayerWork> layers;
  for (const pugi::xml_node layer : net.layers()) {
    LayerWork work{layer.attribute("name").value(), std::string(type_of(layer))};
    std::vector<Dims> ports;
    for (const pugi::xml_node port : layer.child("input")) ports.push_back(dims_of(port));
    if (ports.empty()) continue;
    const Dims output = dims_of(layer.child("output").child("port"));
    work.flops = layer_flops(work.op, ports, output);
    ports.push_back(output);
    for (const Dims& dims : ports) work.bytes += count_of(dims) * sizeof(float);
    const auto is_fixed = [](const Dims& dims) { return std::ranges::count(dims, -1) == 0; };
    if (std::ranges::all_of(ports, is_fixed)) layers.push_back(work);
  }
  return layers;
}

}  // namespace flatout::graph
