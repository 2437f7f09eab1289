#pragma once

#include <vector>

#include "graph/graph.h"

// The graph as a back end runs it: each stage is one kernel that fills one buffer of rows.
namespace flatout::stream {

struct Source {
  int stage = 0;
  bool doubled = false;  // Read as if enlarged twice by repeating each pixel.
};

// One channel that a convolution makes: x = gain * (filter applied) + bias, times `slope` if x < 0.
struct ConvChannel {
  int64_t filter = 0;
  float gain = 1;
  float bias = 0;
  float slope = 1;
  bool operator==(const ConvChannel&) const = default;
};

// A pointwise function applied in place to a stage's result.
struct Finish {
  graph::Pointwise pointwise;
  int operand = -1;        // The stage that gives the second operand, unless that is constant.
  bool is_spread = false;  // That stage has one pixel, which stands for all.
};

// The positions of another stage that one step reads.
struct Read {
  int stage = 0;
  Range range;
};

struct Stage {
  graph::Origin origin;         // Of `op`.
  graph::Op op;                 // Never Pointwise or Foreign.
  std::vector<Source> sources;  // Their channels are concatenated.
  Size input_size{};
  Shape shape;
  double flops_per_pixel = 0;

  // For a convolution, each of whose results may fill a block of pixels: the channels of the
  // block's first pixel, then those of the second, row by row.
  Size block{1, 1};
  std::vector<ConvChannel> channels;

  std::vector<Finish> finishes;

  // The positions of `op`'s input, clamped to it, behind positions `out` of this stage.
  Range input_for(Axis axis, Range out) const;
  Rect input_for(Rect out) const { return {input_for(kY, out[kY]), input_for(kX, out[kX])}; }
  // Everything that they read, sources first and then operands, is numbered up to read_count().
  size_t read_count() const { return sources.size() + finishes.size(); }
  // An empty range for a finish that has no operand.
  Read read(size_t index, Axis axis, Range out) const;

  // For a convolution: the channel at `position`, when those of each pixel of a block are padded to
  // a multiple of `unit`. Null in the padding.
  const ConvChannel* channel_at(int64_t position, int64_t unit) const;
  // For Pad and Resize.
  graph::Taps taps(Axis axis, int64_t position) const;

  // For Channels, DepthToSpace and SpaceToDepth: the block of pixels that each input pixel is
  // spread over, and the block that each of its own gathers.
  Size spread() const;
  Size gathered() const;
  // Where its `channel`, at `phase` of a spread block, comes from: a channel of the sources, and a
  // phase of a gathered block.
  std::pair<int64_t, int64_t> origin_of(int64_t channel, int64_t phase) const;
};

// Sources before their readers: the image first, if it is read at all, and the result last.
using Stages = std::vector<Stage>;

inline bool is_image(const graph::Op& op) { return op == graph::Op(graph::Input{}); }

}  // namespace flatout::stream
