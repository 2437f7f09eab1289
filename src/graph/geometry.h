#pragma once

#include <functional>
#include <optional>

#include "graph/graph.h"

namespace flatout::graph {

// How a network treats positions along one axis, whatever the image's size.
class AxisGeometry {
 public:
  AxisGeometry() = default;
  // The graph for an input of some size along this axis, if it accepts that.
  using Lower = std::function<std::optional<Graph>(int64_t)>;
  // `large` is the graph for an input that is one FreedGraph::growth_px larger than `small`'s.
  AxisGeometry(Axis axis, const Graph& small, const Graph& large, const Lower& lower);

  double scale() const;
  // Input pixels to output pixels, rounding up.
  int64_t scaled(int64_t input_px) const;
  // Moving the input by a multiple of this moves every tensor by whole pixels.
  int64_t alignment_px() const { return alignment_px_; }
  // The overlap that a tile needs on each side, in input pixels. It keeps the tile aligned.
  int64_t halo_px() const { return halo_px_; }
  // Input pixels that the network trims from the start of the axis.
  int64_t trim_px() const { return trim_px_; }
  // Where the image starts in the result, once `trim_px` are put before it.
  int64_t output_offset_px() const { return output_offset_px_; }

  // The size of `node` when the input is `input_px` (a multiple of the alignment) smaller.
  int64_t shrunk(const Graph& graph, size_t node, int64_t input_px) const;

  // The smallest aligned piece of `graph`'s input that, run alone, gives positions `out` of its
  // result exactly. It ends a multiple of the alignment before the input does.
  Range tile_for(const Graph& graph, Range out) const;

 private:
  int64_t lost_before_px(int64_t from, const Lower& lower) const;
  double lean_px(const Graph& graph) const;

  Axis axis_ = kY;
  std::vector<int64_t> growth_;  // Of each node, from the small graph to the large.
  int64_t alignment_px_ = 1;
  int64_t halo_px_ = 0;
  int64_t trim_px_ = 0;
  int64_t output_offset_px_ = 0;
};

struct Geometry {
  PerAxis<AxisGeometry> axes;
  double flops_per_pixel = 0;           // For each pixel of a large input.
  std::optional<Origin> first_foreign;  // The first operator that only ONNX Runtime has.
  std::optional<Origin> first_size_dependent;
};

// The first node that does something else at the other graph's size, as align-corners Resize does.
std::optional<Origin> first_difference(const Graph& a, const Graph& b);

}  // namespace flatout::graph
