#pragma once

#include "core/budget.h"
#include "graph/network.h"

namespace flatout::graph {

// Cuts a framed image into tiles that any engine can run one by one, with the exact result.
class Tiling {
 public:
  // An engine's memory over the activations that are alive at once: it copies tensors to change
  // their layout, and leaves gaps.
  static constexpr double kUsualSlack = 2;

  // `network` must have a geometry.
  Tiling(Network network, Size image);

  const Network& network() const { return network_; }
  const Frame& frame() const { return frame_; }
  // Why tiles would not be exact, if they wouldn't.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

  struct Tile {
    Rect input;  // In the image, which it may reach beyond.
    Shape output;
    Size origin;  // Of its output, in the image's result.
  };
  // The smallest tile that gives `area` of the image's result.
  Tile tile_for(Rect area) const;
  // No tile for the result from `result_row` down reads a row of the image above this.
  int64_t first_row_needed(int64_t result_row) const;

  // With `slack` times the activations that are alive at once, the input tensor and the files'
  // rows.
  double memory_bytes(Size kept, double slack, const Budget& budget) const;
  // The size of the kept part that best weighs overlap against memory.
  Size best_size(double slack, const Budget& budget) const;
  // The pixels of all tiles over the pixels of one whole call.
  double work_factor(Size kept) const;

  const AxisGeometry& geometry(Axis axis) const { return network_.geometry().value().axes[axis]; }
  // The part of the graph's input for positions `kept` of the image's result.
  Range input_for(Axis axis, Range kept) const;
  // Nothing if an input of that size is not simply a piece of the whole.
  std::optional<Shape> output_of(Size tile) const;
  // For each pixel of a tile: its input and `slack` times its activations; and its largest tensor.
  double bytes_per_pixel(double slack) const;
  double widest_bytes_per_pixel() const;

 private:
  Size inner_tile(Size kept) const;
  double total_input(Axis axis, int64_t kept) const;
  std::optional<Origin> misfit(const Graph& tile) const;

  Network network_;
  Frame frame_;
  std::optional<std::string> obstacle_;
  double live_bytes_per_pixel_ = 0;
};

}  // namespace flatout::graph
