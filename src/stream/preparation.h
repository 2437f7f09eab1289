#pragma once

#include "graph/graph.h"

namespace flatout::stream {

// Winograd lets the rounding of a bright pixel reach a dark one nearby.
enum class Caution : uint8_t {
  kUsual,       // Not before a root, a logarithm or a divisor, which would magnify it.
  kHighlights,  // Nor before a function that bounds the bright pixel, but not its rounding.
  kEverywhere,
};

// Such a function narrows the range of its values, and so enlarges their rounding against it.
bool bounds_values(const graph::Op& op);

// The same graph for any back end to run: convolutions that must round locally are marked, and each
// layer norm that is spelled out is one node.
graph::Graph prepared(graph::Graph graph, Caution caution);

}  // namespace flatout::stream
