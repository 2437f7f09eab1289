#include "graph/network.h"

#include <unordered_set>

#include "core/units.h"
#include "graph/free_sizes.h"

namespace flatout::graph {
namespace {

// Where the search for an accepted size starts: large, and a multiple of the usual alignments.
constexpr int64_t kTrialSize = 3840;
constexpr int64_t kTrials = 1024;

ElementType type_of(const Port& port) {
  for (size_t i = 0; i < PerType<int>().size(); ++i) {
    if (name_of(static_cast<ElementType>(i)) == port.type) return static_cast<ElementType>(i);
  }
  if (port.type == "double") return ElementType::kFloat64;
  throw Error("its '{}' is {}, which is no type for an image", port.name, port.type);
}

void require_one(const std::vector<Port>& ports, std::string_view kind) {
  if (ports.size() != 1)
    throw Error("it has {}, and flatout runs models with one", counted(std::ssize(ports), kind));
  type_of(ports.front());
}

// The first node that computes with the input before it is cast.
std::optional<Origin> first_uncast_use(const OnnxModel& model) {
  constexpr std::array kMoves{"Transpose", "Gather",  "Identity", "Squeeze",
                              "Unsqueeze", "Reshape", "Slice"};
  std::unordered_set<std::string> uncast{model.inputs.front().name};
  for (const OnnxNode& node : model.nodes) {
    const std::string& op = node.origin.op;
    if (op == "Cast" || op == "Shape" ||
        std::ranges::none_of(node.inputs, [&](const auto& name) { return uncast.contains(name); }))
      continue;
    if (std::ranges::count(kMoves, op) == 0) return node.origin;
    uncast.insert(node.outputs.front());
  }
  return std::nullopt;
}

}  // namespace

Layout layout_of(const OnnxModel& model) {
  const Port& input = model.inputs.front();
  if (input.dims.size() != 4) {
    throw Error("its input has {}, where a batch of images has 4",
                counted(std::ssize(input.dims), "dimension"));
  }
  for (const OnnxNode& node : model.nodes) {
    if (node.inputs.empty() || node.inputs[0] != input.name) continue;
    if (node.origin.op == "Conv") return "NCYX";
    const auto perm = node.attributes.find("perm");
    const Ints* order = perm == node.attributes.end() ? nullptr : std::get_if<Ints>(&perm->second);
    if (order != nullptr && *order == Ints{0, 3, 1, 2}) return "NYXC";
  }
  // Channels are the fixed dimension, or else the small one.
  const int64_t second = input.dims[1].size;
  const int64_t last = input.dims[3].size;
  const bool last_is_channels =
      second == 0 ? last > 0 && input.dims[2].size == 0 : last > 0 && last < second && last <= 16;
  return last_is_channels ? "NYXC" : "NCYX";
}

ElementType Network::input_type() const { return type_of(model_.inputs.front()); }
ElementType Network::output_type() const { return type_of(model_.outputs.front()); }

void Network::take_input(int64_t channels) {
  require_one(model_.inputs, "input");
  require_one(model_.outputs, "output");
  layout_ = layout_of(model_);
  const auto declared = [&](char role) { return model_.inputs[0].dims[layout_.find(role)].size; };
  declared_ = {declared('Y'), declared('X')};
  if (std::max({declared('C'), declared('Y'), declared('X')}) > INT32_MAX) {
    throw Error("it declares an impossibly large input");
  }
  input_.channels = declared('C') > 0 ? declared('C') : channels;
}

Network::Network(ModelFile file, size_t output, int64_t channels)
    : file_(std::move(file)),
      obstacle_(
          fmt::format("it is {}, whose graph flatout does not follow", name_of(file_->format))) {
  for (const InputSpec& input : file_->inputs) {
    Port& port = model_.inputs.emplace_back(input.name, std::string(name_of(input.type)));
    for (const int64_t size : input.dims) port.dims.push_back({std::max<int64_t>(size, 0), ""});
  }
  model_.outputs = {{file_->outputs.at(output), "float32"}};
  model_.bytes = static_cast<int64_t>(std::filesystem::file_size(file_->path));
  for (const auto& weights : weight_files(file_->path))
    model_.bytes += static_cast<int64_t>(file_size(weights));
  take_input(channels);
}

Network::Network(OnnxModel model, int64_t channels) : model_(model) {
  take_input(channels);
  const bool has_free_channels = model.inputs[0].dims[layout_.find('C')].size == 0;
  const Ints candidates = has_free_channels ? Ints{channels, 3, 1, 4} : Ints{input_.channels};
  for (const int64_t candidate : candidates) {
    try {
      input_.channels = candidate;
      analyse(model);
      obstacle_.clear();
      has_baked_size_ = false;
      return;
    } catch (const Unanalysable& error) {
      if (obstacle_.empty()) obstacle_ = error.what();
      has_baked_size_ |= dynamic_cast<const BakedSize*>(&error) != nullptr;
    }
  }
  input_.channels = candidates.front();
  model_ = std::move(model);
  global_operators_ = always_global_operators(model_);
}

void Network::analyse(const OnnxModel& original) {
  model_ = with_constants_folded(original, layout_);
  const bool is_fixed = declared_[kY] > 0 && declared_[kX] > 0;
  for (int64_t trial = 0;; ++trial) {
    for (const Axis axis : kAxes) {
      input_.size[axis] = declared_[axis] > 0 ? declared_[axis] : kTrialSize + trial;
    }
    try {
      FreedGraph freed = free_sizes(model_, input_, layout_, declared_ != Size{});
      model_.nodes = std::move(freed.nodes);
      assumes_ratios_ = freed.assumes_ratios;
      geometry_ = finest_geometry(freed.growth_px);
      global_operators_ = follow(input_.size).global_operators();
      return;
    } catch (const SizeRejected& error) {
      if (is_fixed || trial == kTrials) throw Unanalysable("{}", error.what());
    }
  }
}

// Padding to a multiple of 7, or a scale of 1.3, rounds at most growths, and then looks like an
// absurd alignment.
Geometry Network::finest_geometry(int64_t growth_px) const {
  constexpr int64_t kLikelyAlignment = 256;
  const auto alignment = [](const Geometry& geometry) {
    return std::max(geometry.axes[kY].alignment_px(), geometry.axes[kX].alignment_px());
  };
  Geometry finest = measure(growth_px);
  for (const int64_t factor : {7, 5, 3, 11, 13}) {
    if (alignment(finest) <= kLikelyAlignment) break;
    Geometry other = measure(growth_px * factor);
    if (alignment(other) < alignment(finest)) finest = std::move(other);
  }
  return finest;
}

Geometry Network::measure(int64_t growth_px) const {
  const Graph small = follow(input_.size).finish();
  const Graph large = follow({input_.size[kY] + growth_px, input_.size[kX] + growth_px}).finish();
  Geometry geometry;
  for (const Axis axis : kAxes) {
    geometry.axes[axis] =
        AxisGeometry(axis, small, large, [&](int64_t size) { return lower_along(axis, size); });
  }
  for (size_t i = 0; i < large.nodes.size(); ++i) {
    const Node& node = large.nodes[i];
    double flops = flops_per_pixel(node.op);
    for (const Axis axis : kAxes) {
      flops *= static_cast<double>(node.shape.size[axis] - small.nodes[i].shape.size[axis]) /
               static_cast<double>(growth_px);
    }
    geometry.flops_per_pixel += flops;
    // What follows ArgMax would be arithmetic on integers.
    const bool is_foreign = std::holds_alternative<Foreign>(node.op) ||
                            (is_argmax(node.op) && i + 1 < large.nodes.size());
    if (!geometry.first_foreign && is_foreign) {
      geometry.first_foreign = node.origin;
    }
  }
  if (!geometry.first_foreign && !is_real(input_type()))
    geometry.first_foreign = first_uncast_use(model_);
  geometry.first_size_dependent = first_difference(small, large);
  return geometry;
}

Lowering Network::follow(Size size) const {
  Lowering lowering(model_, {input_.channels, size}, layout_);
  for (const OnnxNode& node : model_.nodes) lowering.add(node);
  return lowering;
}

std::optional<Graph> Network::lower(Size size) const {
  try {
    return follow(size).finish();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Graph> Network::lower_along(Axis axis, int64_t input_size) const {
  Size size = input_.size;
  size[axis] = input_size;
  return lower(size);
}

Frame Network::frame(Size image) const {
  Frame frame;
  Size size{};
  for (const Axis axis : kAxes) {
    const AxisGeometry& geometry = geometry_.value().axes[axis];
    frame.image_offset[axis] = geometry.trim_px();
    frame.wanted[axis] =
        Range{0, geometry.scaled(image[axis])}.shifted(geometry.output_offset_px());
    size[axis] = image[axis] + geometry.trim_px();
    const int64_t last = std::max(size[axis], input_.size[axis]) + geometry.trim_px() + kTrials;
    for (; size[axis] < last; ++size[axis]) {
      if (assumes_ratios_ && (size[axis] - input_.size[axis]) % geometry.alignment_px() != 0)
        continue;
      const std::optional<Graph> graph = lower_along(axis, size[axis]);
      if (graph && graph->output().size[axis] >= frame.wanted[axis].end) break;
    }
  }
  frame.graph = follow(size).finish();
  for (const Axis axis : kAxes) {
    if (frame.graph.output().size[axis] < frame.wanted[axis].end) {
      throw Error("it accepts no size near {}", format_size(image));
    }
  }
  return frame;
}

}  // namespace flatout::graph
