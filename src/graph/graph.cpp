#include "graph/graph.h"

#include <cmath>

#include "core/overloaded.h"

namespace flatout::graph {

SharedFloats Conv::plain_weights() const {
  if (!transposed) return weights;
  const auto [rows, columns] = *transposed;
  const int64_t phases = rows.stride * columns.stride;
  const auto outputs = static_cast<int64_t>(bias.size());
  const int64_t group_outputs = outputs / phases / groups;
  const int64_t group_inputs =
      std::ssize(*weights) / (groups * group_outputs * rows.kernel * columns.kernel);
  auto plain = std::make_shared<std::vector<float>>(outputs * group_inputs * taps());

  // Tap k lands `k * dilation` past its input's block: that many whole blocks on, at some phase.
  const float* from = weights->data();
  for (int64_t in = 0; in < groups * group_inputs; ++in) {
    for (int64_t out = 0; out < group_outputs; ++out) {
      for (int64_t tap = 0; tap < rows.kernel * columns.kernel; ++tap) {
        const int64_t y = tap / columns.kernel * rows.dilation;
        const int64_t x = tap % columns.kernel * columns.dilation;
        const int64_t phase = y % rows.stride * columns.stride + x % columns.stride;
        const int64_t channel = (in / group_inputs * group_outputs + out) * phases + phase;
        const int64_t blocks_on = y / rows.stride * window[kX].kernel + x / columns.stride;
        (*plain)[(channel * group_inputs + in % group_inputs + 1) * taps() - 1 - blocks_on] =
            *from++;
      }
    }
  }
  return plain;
}

std::vector<int64_t> dims_in(const Layout& layout, const Shape& shape) {
  const std::array<int64_t, 4> sizes{1, shape.channels, shape.size[kY], shape.size[kX]};
  std::vector<int64_t> dims;
  for (const char role : layout) dims.push_back(sizes.at(std::string_view("NCYX").find(role)));
  return dims;
}

std::vector<Node> nodes_behind(const std::vector<Node>& nodes, int result) {
  std::vector<bool> used(nodes.size());
  used[0] = true;
  used[result] = true;
  for (int i = result; i > 0; --i) {
    if (!used[i]) continue;
    for (const int input : nodes[i].inputs) used[input] = true;
  }
  std::vector<Node> kept;
  std::vector<int> new_index(nodes.size());
  for (int i = 0; i <= result; ++i) {
    if (!used[i]) continue;
    new_index[i] = static_cast<int>(kept.size());
    for (int& input : kept.emplace_back(nodes[i]).inputs) input = new_index[input];
  }
  return kept;
}

bool is_spread(const std::vector<Node>& nodes, int node) {
  return std::holds_alternative<Resize>(nodes[node].op) &&
         nodes[nodes[node].inputs.front()].is_global;
}

const Window* window_of(const Op& op, Axis axis) {
  if (const auto* conv = std::get_if<Conv>(&op)) return &conv->window[axis];
  if (const auto* pool = std::get_if<Pool>(&op)) return &pool->window[axis];
  const auto* foreign = std::get_if<Foreign>(&op);
  return foreign == nullptr ? nullptr : &foreign->window[axis];
}

Range needs(const Op& op, Axis axis, Range out, int64_t input_size) {
  if (out.empty()) return {};
  if (const Window* window = window_of(op, axis)) return window->needs(out, input_size);
  return std::visit(
      Overloaded{
          [&](const Resize& resize) { return resize.resample[axis].needs(out, input_size); },
          [&](const Pad& pad) { return pad.border[axis].needs(out, input_size); },
          [&](const DepthToSpace& blocks) { return out.coarser(blocks.block[axis]); },
          [&](const SpaceToDepth& blocks) {
            return Range{out.begin * blocks.block[axis], out.end * blocks.block[axis]};
          },
          [&](const Statistic&) { return Range{}; },
          [&](const Keep& keep) {
            return Range{out.begin * input_size / keep.size[axis],
                         out.end * input_size / keep.size[axis]};
          },
          [&](const auto& /*per pixel*/) { return out; },
      },
      op);
}

std::vector<Range> needs(const Graph& graph, Axis axis, Range out) {
  std::vector<Range> needed(graph.nodes.size());
  needed.back() = out;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    for (const int input : graph.nodes[i].inputs) {
      const int64_t size = graph.nodes[input].shape.size[axis];
      needed[input] = hull(needed[input], needs(graph.nodes[i].op, axis, needed[i], size));
    }
  }
  return needed;
}

int64_t stride_of(const Op& op, Axis axis) {
  if (const Window* window = window_of(op, axis)) return window->stride;
  if (const auto* blocks = std::get_if<SpaceToDepth>(&op)) return blocks->block[axis];
  const auto* resize = std::get_if<Resize>(&op);
  if (resize == nullptr) return 1;
  const double ratio = resize->resample[axis].step / resize->resample[axis].divisor;
  return ratio > 1 && ratio <= 64 && ratio == std::floor(ratio) ? static_cast<int64_t>(ratio) : 1;
}

double flops_per_pixel(const Op& op) {
  const auto* conv = std::get_if<Conv>(&op);
  return conv == nullptr ? 0 : 2 * static_cast<double>(conv->weights->size());
}

}  // namespace flatout::graph
