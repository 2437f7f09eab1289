#include "graph/geometry.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/error.h"

namespace flatout::graph {
namespace {

bool is_bare_window(const Op& op, Axis axis) {
  const Window* window = window_of(op, axis);
  return window != nullptr && window->kernel * window->stride > 1 &&
         window->pad_before + window->pad_after == 0;
}

}  // namespace

// How many output pixels the network trims from the start; negative if it adds some. What only some
// sizes lose or gain, by rounding, doesn't count.
int64_t AxisGeometry::lost_before_px(int64_t from, const Lower& lower) const {
  double least_loss = 0;
  double lean = 0;
  for (int64_t size = from; size < from + std::min<int64_t>(alignment_px_, 256); ++size) {
    const std::optional<Graph> graph = lower(size);
    if (!graph) continue;
    const double loss =
        static_cast<double>(size * growth_.back()) / static_cast<double>(growth_[0]) -
        static_cast<double>(graph->output().size[axis_]);
    if (loss == 0 || loss * least_loss < 0) return 0;
    if (least_loss == 0 || std::abs(loss) < std::abs(least_loss)) {
      least_loss = loss;
      lean = lean_px(*graph);
    }
  }
  return static_cast<int64_t>(
      std::clamp(least_loss / 2 + lean, std::min(least_loss, 0.0), std::max(least_loss, 0.0)));
}

// Windows trim both ends alike, but padding and cropping needn't. This is how far they move the
// image towards the start, in output pixels.
double AxisGeometry::lean_px(const Graph& graph) const {
  double lean = 0;
  bool feeds_bare_window = false;
  for (size_t i = graph.nodes.size() - 1; i > 0 && growth_[i] > 0;
       i = graph.nodes[i].inputs.front()) {
    const Node& node = graph.nodes[i];
    // Such padding is the window's own, written apart.
    const bool belongs_to_window =
        std::exchange(feeds_bare_window, is_bare_window(node.op, axis_)) ||
        node.origin.op == "ConvTranspose";
    const auto* pad = std::get_if<Pad>(&node.op);
    if (pad == nullptr || belongs_to_window) continue;
    const int64_t added =
        node.shape.size[axis_] - graph.nodes[node.inputs.front()].shape.size[axis_];
    lean += static_cast<double>((added - 2 * pad->border[axis_].before) * growth_.back()) /
            static_cast<double>(2 * growth_[i]);
  }
  return lean;
}

AxisGeometry::AxisGeometry(Axis axis, const Graph& small, const Graph& large, const Lower& lower)
    : axis_(axis) {
  for (size_t i = 0; i < small.nodes.size(); ++i) {
    growth_.push_back(large.nodes[i].shape.size[axis] - small.nodes[i].shape.size[axis]);
    alignment_px_ = std::lcm(alignment_px_, growth_[0] / std::gcd(growth_[0], growth_.back()));
    if (growth_.back() > 1024 * growth_[0]) {
      throw Error("{} enlarges more than 1024 times", small.nodes[i].origin.describe());
    }
  }
  const int64_t lost_before = lost_before_px(small.input().size[axis], lower);
  trim_px_ = std::max<int64_t>(0, ceil_div(lost_before * growth_[0], growth_.back()));
  output_offset_px_ = trim_px_ * growth_.back() / growth_[0] - lost_before;

  const Range block = Range{0, alignment_px_}.shifted(round_down(growth_[0] / 2, alignment_px_));
  const Range out = Range{scaled(block.begin), scaled(block.end)}.shifted(output_offset_px_);
  const Range tile = tile_for(large, out.within(large.output().extent(axis)));
  const Range kept = block.shifted(trim_px_);
  const int64_t reach = std::max(kept.begin - tile.begin, tile.end - kept.end);
  halo_px_ = trim_px_ + round_up(std::max<int64_t>(0, reach - trim_px_), alignment_px_);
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
    if (needed[i].empty() || growth_[i] == 0) continue;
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
