#include "graph/network.h"

#include "core/units.h"
#include "graph/free_sizes.h"

namespace flatout::graph {
namespace {

// Where the search for an accepted size starts: large, and a multiple of the usual alignments.
constexpr int64_t kTrialSize = 3840;
constexpr int64_t kTrials = 1024;

void require_one_image(const std::vector<Port>& ports, std::string_view kind) {
  if (ports.size() != 1) {
    throw Error("it has {}, and flatout runs models with one", counted(std::ssize(ports), kind));
  }
  if (ports[0].type != "float32") {
    throw Error("its {} is {}, and flatout runs models on float images", kind, ports[0].type);
  }
}

Layout layout_of(const OnnxModel& model) {
  const Port& input = model.inputs.front();
  if (input.dims.size() != 4) {
    throw Error("its input has {}, where a batch of images has 4",
                counted(std::ssize(input.dims), "dimension"));
  }
  for (const OnnxNode& node : model.nodes) {
    if (node.inputs.empty() || node.inputs[0] != input.name) continue;
    if (node.origin.op == "Conv") return "NCYX";
  }
  // Channels are the fixed dimension, or else the small one.
  const int64_t second = input.dims[1].size;
  const int64_t last = input.dims[3].size;
  const bool last_is_channels =
      second == 0 ? last > 0 && input.dims[2].size == 0 : last > 0 && last < second && last <= 16;
  return last_is_channels ? "NYXC" : "NCYX";
}

}  // namespace

Network::Network(OnnxModel model, int64_t channels) {
  require_one_image(model.inputs, "input");
  require_one_image(model.outputs, "output");
  layout_ = layout_of(model);
  const auto declared = [&](char role) { return model.inputs[0].dims[layout_.find(role)].size; };
  declared_ = {declared('Y'), declared('X')};
  if (std::max({declared('C'), declared('Y'), declared('X')}) > INT32_MAX) {
    throw Error("it declares an impossibly large input");
  }

  const Ints candidates = declared('C') > 0 ? Ints{declared('C')} : Ints{channels, 3, 1, 4};
  for (const int64_t candidate : candidates) {
    try {
      input_.channels = candidate;
      analyse(model);
      obstacle_.clear();
      return;
    } catch (const Unanalysable& error) {
      if (obstacle_.empty()) obstacle_ = error.what();
      // Whatever ran would be right for one size only, and nothing says which.
      if (dynamic_cast<const BakedSize*>(&error) != nullptr && declared_ == Size{}) {
        throw Error(
            "{}, though the input's size is free; export it with that size fixed, or with scale "
            "factors",
            error.what());
      }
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
      measure(freed.growth_px);
      return;
    } catch (const SizeRejected& error) {
      if (is_fixed || trial == kTrials) throw Unanalysable("{}", error.what());
    }
  }
}

void Network::measure(int64_t growth_px) {
  const Lowering lowering = follow(input_.size);
  const Graph small = lowering.finish();
  const Graph large = follow({input_.size[kY] + growth_px, input_.size[kX] + growth_px}).finish();
  Geometry geometry;
  for (const Axis axis : kAxes) {
    geometry.axes[axis] =
        AxisGeometry(axis, small, large, [&](int64_t size) { return output_size(axis, size); });
  }
  for (size_t i = 0; i < large.nodes.size(); ++i) {
    const Node& node = large.nodes[i];
    double flops = flops_per_pixel(node.op);
    for (const Axis axis : kAxes) {
      flops *= static_cast<double>(node.shape.size[axis] - small.nodes[i].shape.size[axis]) /
               static_cast<double>(growth_px);
    }
    geometry.flops_per_pixel += flops;
    if (!geometry.first_foreign && std::holds_alternative<Foreign>(node.op)) {
      geometry.first_foreign = node.origin;
    }
  }
  geometry.first_size_dependent = first_difference(small, large);
  global_operators_ = lowering.global_operators();
  geometry_ = std::move(geometry);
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

std::optional<int64_t> Network::output_size(Axis axis, int64_t input_size) const {
  Size size = input_.size;
  size[axis] = input_size;
  const std::optional<Graph> graph = lower(size);
  return graph ? std::optional(graph->output().size[axis]) : std::nullopt;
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
    while (size[axis] < last &&
           output_size(axis, size[axis]).value_or(0) < frame.wanted[axis].end) {
      ++size[axis];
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
