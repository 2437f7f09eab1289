#include "stream/cpu/thin_convolutions.h"

namespace flatout::stream::cpu {
namespace {

// Under four rows of kernel, Winograd or the plain product does as well.
bool gains_by_stacking(const graph::Conv& conv, int64_t rows) {
  const graph::Window& down = conv.window[kY];
  return rows >= 2 && down.kernel >= 4 && down.stride == 1 && down.dilation == 1 &&
         conv.groups == 1 && !conv.transposed;
}

// Channel r * outputs + c is the original's channel c, r rows further down.
graph::Conv stacked(const graph::Conv& conv, int64_t rows) {
  graph::Conv taller = conv;
  taller.window[kY].kernel += rows - 1;
  taller.window[kY].stride = rows;
  taller.bias.clear();
  const int64_t filters = std::ssize(*conv.weights) / conv.taps();
  const auto weights = std::make_shared<std::vector<float>>(rows * filters * taller.taps());
  for (int64_t row = 0; row < rows; ++row) {
    taller.bias.insert(taller.bias.end(), conv.bias.begin(), conv.bias.end());
    for (int64_t filter = 0; filter < filters; ++filter) {
      std::copy_n(
          &(*conv.weights)[filter * conv.taps()], conv.taps(),
          &(*weights)[(row * filters + filter) * taller.taps() + row * conv.window[kX].kernel]);
    }
  }
  taller.weights = weights;
  return taller;
}

}  // namespace

graph::Graph with_thin_convolutions_stacked(const graph::Graph& graph, int64_t lanes) {
  graph::Graph result{{}, graph.output_layout};
  const auto last = [&] { return static_cast<int>(result.nodes.size()) - 1; };
  std::vector<int> new_index;
  for (graph::Node node : graph.nodes) {
    for (int& input : node.inputs) input = new_index[input];
    const auto* conv = std::get_if<graph::Conv>(&node.op);
    const auto [channels, size] = node.shape;
    const int64_t rows = lanes / channels;
    if (conv != nullptr && !node.is_global && gains_by_stacking(*conv, rows)) {
      const int64_t stacks = ceil_div(size[kY], rows);
      result.nodes.push_back(
          {stacked(*conv, rows), node.inputs, {rows * channels, {stacks, size[kX]}}, node.origin});
      result.nodes.push_back({graph::DepthToSpace{{{rows, 1}, false}},
                              {last()},
                              {channels, {stacks * rows, size[kX]}},
                              node.origin});
      node = {graph::Pad{}, {last()}, node.shape, node.origin};
    }
    result.nodes.push_back(std::move(node));
    new_index.push_back(last());
  }
  return result;
}

}  // namespace flatout::stream::cpu
