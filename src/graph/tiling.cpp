#include "graph/tiling.h"

namespace flatout::graph {
namespace {

// Heights to keep, in input rows. They don't depend on the image's, and so nor does the memory.
constexpr std::array<int64_t, 12> kHeights{3072, 2048, 1536, 1024, 768, 512,
                                           384,  256,  128,  64,   32,  16};
// What one call costs beside its pixels, as pixels.
constexpr double kCallPixels = 2000;

double peak_live_bytes(const Graph& graph) {
  std::vector<size_t> last_use(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const int input : graph.nodes[i].inputs) last_use[input] = i;
  }
  std::vector<double> freed_after(graph.nodes.size());
  double live = 0;
  double peak = 0;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    // Engines pad the channels of a convolution to whole vectors.
    const int64_t unit = std::holds_alternative<Conv>(node.op) ? 16 : 1;
    const double bytes = node.shape.pixels() *
                         static_cast<double>(round_up(node.shape.channels, unit)) * sizeof(float);
    freed_after[last_use[i]] += bytes;
    peak = std::max(peak, live += bytes);
    live -= freed_after[i];
  }
  return peak;
}

}  // namespace

Tiling::Tiling(Network network, Size image)
    : network_(std::move(network)), frame_(network_.frame(image)) {
  live_bytes_per_pixel_ = peak_live_bytes(frame_.graph) / frame_.graph.input().pixels();
  if (!network_.global_operators().empty()) {
    obstacle_ = network_.global_operators().front().describe() + " looks at the whole image";
    return;
  }
  Size larger = frame_.graph.input().size;
  for (const Axis axis : kAxes) larger[axis] += geometry(axis).alignment_px();
  const std::optional<Graph> other = network_.lower(larger);
  if (const auto origin = other ? misfit(*other) : frame_.graph.nodes.front().origin) {
    obstacle_ = origin->describe() + " depends on the size of the image";
  }
}

// The first node at which `tile` is not simply a piece of the whole graph.
std::optional<Origin> Tiling::misfit(const Graph& tile) const {
  if (auto origin = first_difference(frame_.graph, tile)) return origin;
  for (size_t i = 0; i < frame_.graph.nodes.size(); ++i) {
    for (const Axis axis : kAxes) {
      const int64_t cut_off = frame_.graph.input().size[axis] - tile.input().size[axis];
      if (tile.nodes[i].shape.size[axis] != geometry(axis).shrunk(frame_.graph, i, cut_off)) {
        return tile.nodes[i].origin;
      }
    }
  }
  return std::nullopt;
}

Range Tiling::input_for(Axis axis, Range kept) const {
  if (obstacle_ || kept.size() == frame_.wanted[axis].size()) {
    return frame_.graph.input().extent(axis);
  }
  return geometry(axis).tile_for(frame_.graph, kept.shifted(frame_.wanted[axis].begin));
}

std::optional<Shape> Tiling::output_of(Size tile) const {
  if (tile == frame_.graph.input().size) return frame_.graph.output();
  const std::optional<Graph> graph = network_.lower(tile);
  return graph && !misfit(*graph) ? std::optional(graph->output()) : std::nullopt;
}

double Tiling::bytes_per_pixel(double slack) const {
  return slack * live_bytes_per_pixel_ +
         static_cast<double>(frame_.graph.input().channels) * sizeof(float);
}

double Tiling::widest_bytes_per_pixel() const {
  double values = 0;
  for (const Node& node : frame_.graph.nodes) {
    values = std::max(values, node.shape.pixels() * static_cast<double>(node.shape.channels));
  }
  return values * sizeof(float) / frame_.graph.input().pixels();
}

Tiling::Tile Tiling::tile_for(Rect area) const {
  Rect input{input_for(kY, area[kY]), input_for(kX, area[kX])};
  // A tile can be too small for the graph though it holds all that is needed. It grows at its end
  // where it can, because rows above it may be gone.
  while (true) {
    const Size size{input[kY].size(), input[kX].size()};
    if (const std::optional<Shape> output = output_of(size)) {
      Tile tile{{}, *output, {}};
      for (const Axis axis : kAxes) {
        tile.input[axis] = input[axis].shifted(-frame_.image_offset[axis]);
        tile.origin[axis] = geometry(axis).scaled(input[axis].begin) - frame_.wanted[axis].begin;
      }
      return tile;
    }
    for (const Axis axis : kAxes) {
      const int64_t more = geometry(axis).alignment_px();
      if (input[axis].end < frame_.graph.input().size[axis]) {
        input[axis].end += more;
      } else if (input[axis].begin > 0) {
        input[axis].begin -= more;
      }
    }
  }
}

int64_t Tiling::first_row_needed(int64_t result_row) const {
  // The margin is for a tile at the bottom that has to grow upwards.
  return input_for(kY, {result_row, frame_.wanted[kY].size()}).begin - frame_.image_offset[kY] -
         geometry(kY).halo_px() - geometry(kY).alignment_px();
}

Size Tiling::inner_tile(Size kept) const {
  Size size{};
  for (const Axis axis : kAxes) {
    const Range all = frame_.result().extent(axis);
    const Range second =
        Range{0, kept[axis]}.shifted(round_down(all.size() / 2, kept[axis])).within(all);
    size[axis] = std::max(input_for(axis, second).size(),
                          input_for(axis, Range{0, kept[axis]}.within(all)).size());
  }
  return size;
}

double Tiling::memory_bytes(Size kept, double slack, const Budget& budget) const {
  const Shape input{frame_.graph.input().channels, inner_tile(kept)};
  const int64_t margin = geometry(kY).halo_px() + geometry(kY).alignment_px();
  return input.pixels() * bytes_per_pixel(slack) +
         budget.file_rows_bytes(input.size[kY] + margin, kept[kY]);
}

double Tiling::total_input(Axis axis, int64_t kept) const {
  double total = 0;
  for (const Range piece : cut(frame_.result().extent(axis), kept)) {
    total += static_cast<double>(input_for(axis, piece).size());
  }
  return total;
}

Size Tiling::best_size(double slack, const Budget& budget) const {
  const Size whole = frame_.result().size;
  const auto unit = [&](Axis axis) { return geometry(axis).scaled(geometry(axis).alignment_px()); };
  Cheapest<Size> cheapest(budget);
  for (const int64_t width : even_lengths(whole[kX], unit(kX), 16)) {
    const double columns = total_input(kX, width);
    for (const int64_t rows : kHeights) {
      const Size kept{std::min(round_up(geometry(kY).scaled(rows), unit(kY)), whole[kY]), width};
      const double slab_pixels = static_cast<double>(inner_tile(kept)[kY]) * columns +
                                 kCallPixels * static_cast<double>(ceil_div(whole[kX], width));
      cheapest.offer(kept, slab_pixels / static_cast<double>(kept[kY]),
                     memory_bytes(kept, slack, budget));
    }
  }
  return cheapest.best();
}

double Tiling::work_factor(Size kept) const {
  return total_input(kY, kept[kY]) * total_input(kX, kept[kX]) / frame_.graph.input().pixels();
}

}  // namespace flatout::graph
