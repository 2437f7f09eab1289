#pragma once

#include <functional>

#include "stream/stages.h"

namespace flatout::stream {

// What a back end's convolution can do beyond the plain operator. Each is given the stage so far.
struct ConvAbilities {
  std::function<bool(const Stage&)> reads_several_sources;
  std::function<bool(const Stage&)> reads_doubled;
  std::function<bool(const Stage&, int64_t channels)> fills_blocks;
};

// `graph` must have no Foreign node.
Stages fuse(const graph::Graph& graph, const ConvAbilities& abilities);

}  // namespace flatout::stream
