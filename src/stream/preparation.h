#pragma once

#include "graph/graph.h"

namespace flatout::stream {

// The same graph for any back end to run: convolutions whose rounding would be magnified are
// marked, or all if `rounds_locally`, and each layer norm that is spelled out is one node.
graph::Graph prepared(graph::Graph graph, bool rounds_locally);

}  // namespace flatout::stream
