#pragma once

#include <map>

#include "graph/graph.h"

namespace flatout::stream {

// A node's whole result, kept from one pass for later ones as [row][column][channel].
struct Stored {
  Shape shape;
  int64_t offset = 0;  // In bytes. Those that are not needed at the same time share their place.
};

// A graph with statistics, cut into graphs without: each but the last ends in a Keep, and gives
// the statistics that those before it have made possible. What a later pass needs too is stored,
// unless making it again is cheaper, so the work grows no faster than the number of passes.
struct Passes {
  std::vector<graph::Graph> graphs;
  std::map<int, Stored> stored;  // By node.
  int64_t stored_bytes = 0;
};

Passes cut_into_passes(const graph::Graph& graph);

}  // namespace flatout::stream
