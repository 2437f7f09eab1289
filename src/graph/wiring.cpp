#include "graph/wiring.h"

#include <fmt/ranges.h>

#include <numeric>

#include "graph/network.h"
#include "graph/replacement.h"

namespace flatout::graph {
namespace {

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

Port take_input(OnnxModel& model, const std::string& name, const std::vector<std::string>& all) {
  const auto found = std::ranges::find(model.inputs, name, &Port::name);
  if (found == model.inputs.end())
    throw Error("--input {}: its inputs are {}", name, fmt::join(all, ", "));
  Port port = *found;
  model.inputs.erase(found);
  return port;
}

void prepend(const OnnxNodes& nodes, OnnxModel& model) {
  model.nodes.insert(model.nodes.begin(), nodes.begin(), nodes.end());
}

int64_t size_of(const Port& port, const Layout& layout, char role) {
  return port.dims[layout.find(role)].size;
}

bool is_as_large(const Port& port, const Port& image, const Layout& layout) {
  return port.dims.size() == 4 && image.dims.size() == 4 &&
         size_of(port, layout, 'Y') == size_of(image, layout, 'Y') &&
         size_of(port, layout, 'X') == size_of(image, layout, 'X');
}

OnnxNodes constant_for(const Port& port, std::vector<float> values, const Port& image,
                       const Layout& layout) {
  const bool is_image = is_as_large(port, image, layout);
  Ints dims;
  for (const Port::Dim& dim : port.dims) dims.push_back(std::max<int64_t>(dim.size, 1));
  if (is_image) dims = {dims[layout.find('C')]};
  if (port.dims.size() == 1 && port.dims[0].size == 0) dims = {std::ssize(values)};
  const int64_t count = element_count(dims);
  if (count < 1 || count > kMaxElements / 16 ||
      (values.size() > 1 && std::ssize(values) != count)) {
    throw Error("--input {}: it takes {} numbers, not {}", port.name, count, values.size());
  }
  values.resize(count, values.front());
  Replacement nodes(port.name, port.name);
  const std::string made =
      is_image ? nodes.planes(values, image.name, layout) : nodes.constant({dims, values});
  // ONNX's own numbers for them.
  static const std::map<std::string, int64_t> codes{
      {"uint8", 2}, {"int8", 3}, {"uint16", 4},  {"int16", 5},   {"int32", 6},
      {"int64", 7}, {"bool", 9}, {"double", 11}, {"uint32", 12}, {"uint64", 13}};
  if (codes.contains(port.type)) nodes.add("Cast", {made}, {{"to", codes.at(port.type)}});
  return nodes.finish();
}

void give_batch(OnnxModel& model) {
  Port& input = model.inputs.front();
  Replacement nodes(input.name, input.name);
  input.name += "/batch";
  input.dims.insert(input.dims.begin(), {1, ""});
  nodes.add("Gather", {input.name, nodes.constant({{}, Ints{0}})});
  prepend(nodes.finish(), model);
}

Ints join_images(const std::vector<Port>& further, const Layout& layout, OnnxModel& model) {
  std::vector<Port> all = further;
  all.insert(all.begin(), model.inputs.front());
  Port& joined = model.inputs.front();
  joined.name += "/joined";
  Ints counts;
  for (const Port& port : all) {
    if (!is_as_large(port, joined, layout) || port.type != joined.type ||
        size_of(port, layout, 'C') == 0 || size_of(port, layout, 'C') > 4096) {
      throw Error(
          "its input '{}' must be an image of the first one's size and type, with a fixed number "
          "of channels",
          port.name);
    }
    Ints picks(size_of(port, layout, 'C'));
    std::ranges::iota(picks, std::reduce(counts.begin(), counts.end()));
    counts.push_back(std::ssize(picks));
    Replacement nodes(port.name, port.name);
    nodes.picked(joined.name, layout, picks);
    prepend(nodes.finish(), model);
  }
  joined.dims[layout.find('C')].size = std::reduce(counts.begin(), counts.end());
  return {counts.begin() + 1, counts.end()};
}

}  // namespace

size_t chosen_output(const std::vector<std::string>& names,
                     const std::optional<std::string>& wanted) {
  const auto found = wanted ? std::ranges::find(names, *wanted) : names.begin();
  if (wanted && found == names.end())
    throw Error("--output {}: it has only {}", *wanted, fmt::join(names, ", "));
  if (found == names.end() || (!wanted && names.size() > 1)) {
    throw Error("choose one of its {} outputs with --output: {}", names.size(),
                fmt::join(names, ", "));
  }
  return found - names.begin();
}

WiredModel wire(OnnxModel model, const Wiring& wiring) {
  const auto is_no_image = [](const Port& port) {
    return port.dims.size() == 1 || port.dims.size() == 2;
  };
  if (!wiring.output && !std::ranges::all_of(model.outputs, is_no_image))
    std::erase_if(model.outputs, is_no_image);
  model.outputs = {model.outputs[chosen_output(names_of(model.outputs), wiring.output)]};

  const std::vector<std::string> all = names_of(model.inputs);
  std::vector<Port> constants;
  std::vector<Port> further;
  constants.reserve(wiring.values.size());
  further.reserve(wiring.images.size());
  for (const auto& [name, values] : wiring.values)
    constants.push_back(take_input(model, name, all));
  for (const std::string& name : wiring.images) further.push_back(take_input(model, name, all));
  if (model.inputs.empty()) throw Error("it has no input left for the image");
  if (model.inputs.size() > 1) {
    model.inputs.erase(std::ranges::max_element(model.inputs, {},
                                                [](const Port& port) { return port.dims.size(); }));
    throw Error("it has {} inputs; give --input {}=VALUE, a number or an image", all.size(),
                fmt::join(names_of(model.inputs), "=VALUE --input "));
  }
  if (model.inputs.front().dims.size() == 3) give_batch(model);
  const Layout layout = layout_of(model);
  for (const Port& port : constants)
    prepend(constant_for(port, wiring.values.at(port.name), model.inputs.front(), layout), model);
  Ints channels = further.empty() ? Ints{} : join_images(further, layout, model);
  return {std::move(model), std::move(channels)};
}

}  // namespace flatout::graph
