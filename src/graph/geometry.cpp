#include "graph/geometry.h"

#include <limits>
#include <numeric>

#include "core/error.h"

namespace flatout::graph {
namespace {

// The margin by which the result misses the scaled input, in output pixels: negative if the network
// trims. What some sizes lose or gain by rounding alone doesn't count.
double excess_px(const AxisGeometry& geometry, int64_t from,
                 const std::function<std::optional<int64_t>(int64_t)>& output_size) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  for (int64_t size = from; size < from + std::min<int64_t>(geometry.alignment_px(), 256); ++size) {
    if (const auto out = output_size(size)) {
      const double excess =
          static_cast<double>(*out) - geometry.scale() * static_cast<double>(size);
      least = std::min(least, excess);
      most = std::max(most, excess);
    }
    if (least <= 0 && most >= 0) return 0;
  }
  return most < 0 ? most : least;
}

}  // namespace

AxisGeometry::AxisGeometry(Axis axis, const Graph& small, const Graph& large,
                           const std::function<std::optional<int64_t>(int64_t)>& output_size)
    : axis_(axis) {
  for (size_t i = 0; i < small.nodes.size(); ++i) {
    growth_.push_back(large.nodes[i].shape.size[axis] - small.nodes[i].shape.size[axis]);
    alignment_px_ = std::lcm(alignment_px_, growth_[0] / std::gcd(growth_[0], growth_.back()));
    if (growth_.back() > 1024 * growth_[0]) {
      throw Error("{} enlarges more than 1024 times", small.nodes[i].origin.describe());
    }
  }
  const auto lost_before =
      static_cast<int64_t>(-excess_px(*this, small.input().size[axis], output_size) / 2);
  trim_px_ = std::max<int64_t>(0, ceil_div(lost_before * growth_[0], growth_.back()));
  output_offset_px_ = trim_px_ * growth_.back() / growth_[0] - lost_before;

  const Range block = Range{0, alignment_px_}.shifted(round_down(growth_[0] / 2, alignment_px_));
  const Range out = Range{scaled(block.begin), scaled(block.end)}.shifted(output_offset_px_);
  const Range tile = tile_for(large, out.within(large.output().extent(axis)));
  const Range kept = block.shifted(trim_px_);
  const int64_t reach = std::max(kept.begin - tile.begin, tile.end - kept.end);
  halo_px_ = trim_px_ + round_up(reach - trim_px_, alignment_px_);
}

double AxisGeometry::scale() const {
  return static_cast<double>(growth_.back()) / static_cast<double>(growth_[0]);
}

int64_t AxisGeometry::scaled(int64_t input_px) const {
  return ceil_div(input_px * growth_.back(), growth_[0]);
}

int64_t AxisGeometry::shrunk(const Graph& graph, size_t node, int64_t input_px) const {
  return graph.nodes[node].shape.size[axis_] - input_px * growth_[node] / growth_[0];
}

Range AxisGeometry::tile_for(const Graph& graph, Range out) const {
  // Every tensor must keep what is needed of it, so the tightest one says how much can be cut off.
  const std::vector<Range> needed = needs(graph, axis_, out);
  const int64_t size = graph.input().size[axis_];
  int64_t spare_before = size;
  int64_t spare_after = size;
  for (size_t i = 0; i < needed.size(); ++i) {
    const int64_t unneeded_after = graph.nodes[i].shape.size[axis_] - needed[i].end;
    spare_before = std::min(spare_before, needed[i].begin * growth_[0] / growth_[i]);
    spare_after = std::min(spare_after, unneeded_after * growth_[0] / growth_[i]);
  }
  return {round_down(spare_before, alignment_px_), size - round_down(spare_after, alignment_px_)};
}

std::optional<Origin> first_difference(const Graph& a, const Graph& b) {
  for (size_t i = 0; i < a.nodes.size(); ++i) {
    if (i >= b.nodes.size() || a.nodes[i].op != b.nodes[i].op) return a.nodes[i].origin;
  }
  return std::nullopt;
}

}  // namespace flatout::graph
