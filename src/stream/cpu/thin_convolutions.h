#pragma once

#include "graph/graph.h"

namespace flatout::stream::cpu {

// A convolution to a few channels leaves most lanes of a vector idle. This gives the same graph
// with each large one making several rows at once, as extra channels that are then spread over the
// rows.
graph::Graph with_thin_convolutions_stacked(const graph::Graph& graph, int64_t lanes);

}  // namespace flatout::stream::cpu
