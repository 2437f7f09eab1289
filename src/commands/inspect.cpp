#include "commands/inspect.h"

#include <numeric>

#include "core/machine.h"
#include "engines/engines.h"
#include "tune/tile_table.h"

namespace flatout::commands {
namespace {

using records::ModelRecord;

std::vector<ModelRecord::Port> describe(const std::vector<graph::Port>& ports) {
  std::vector<ModelRecord::Port> described;
  for (const graph::Port& port : ports) {
    described.push_back({port.name, port.type, {}});
    for (const auto& [size, name] : port.dims) {
      const std::string unknown = name.empty() ? "?" : name;
      described.back().dims.push_back(size > 0 ? std::to_string(size) : unknown);
    }
  }
  return described;
}

int64_t count_parameters(const graph::OnnxModel& model) {
  int64_t count = 0;
  for (const auto& [name, weights] : model.weights) count += weights.size();
  for (const graph::OnnxNode& node : model.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* weights = std::get_if<graph::Constant>(&attribute)) count += weights->size();
    }
  }
  return count;
}

ModelRecord::Geometry describe(const graph::Geometry& geometry) {
  const auto& [down, across] = geometry.axes;
  return {{down.scale(), across.scale()},
          std::max(down.halo_px(), across.halo_px()),
          std::lcm(down.alignment_px(), across.alignment_px()),
          std::max(down.trim_px(), across.trim_px()),
          geometry.flops_per_pixel};
}

}  // namespace

ModelRecord inspect(const InspectOptions& options) {
  if (options.image) tune::require_side_limit(*options.image);
  if (!options.image &&
      (options.memory_bytes || !options.tiles.empty() || !options.batches.empty())) {
    throw UsageError("--memory, --tile and --batch are about the tiles of an --image");
  }
  const graph::OnnxModel onnx = graph::read_onnx(options.model);
  ModelRecord record{.model = options.model,
                     .opset = onnx.opset,
                     .parameters = count_parameters(onnx),
                     .inputs = describe(onnx.inputs),
                     .outputs = describe(onnx.outputs)};
  std::vector<graph::Origin> global_operators = graph::always_global_operators(onnx);
  try {
    const graph::Network network(graph::wire(onnx, options.wiring).model);
    if (const auto& geometry = network.geometry()) record.geometry = describe(*geometry);
    global_operators = network.global_operators();
    const engines::Choice choice = engines::choose_target(network);
    record.target = choice.target.name();
    record.native = choice.target.engine == "native";
    record.reason = choice.reason;
    if (options.image && network.geometry()) {
      const auto memory_bytes =
          static_cast<double>(options.memory_bytes.value_or(usual_memory_limit_bytes()));
      const graph::Tiling tiling(network, *options.image);
      record.cutting_obstacle = tiling.obstacle().value_or("");
      record.tiles =
          tune::tile_table(tiling, *options.image, {memory_bytes, options.tiles, options.batches});
    }
  } catch (const Error& error) {
    record.reason = error.what();
  }
  if (options.image && !record.tiles)
    throw Error("{}: cannot be tiled: {}", record.model, record.reason);
  for (const graph::Origin& origin : global_operators) {
    record.global_operators.push_back({origin.op, origin.name});
  }
  return record;
}

}  // namespace flatout::commands
