#pragma once

#include <set>

#include "graph/lower/site.h"

namespace flatout::graph {

// Spots nodes of a fixed-size export that would run at any size, but no longer do what was meant.
class HiddenSizes {
 public:
  // Call for each node in order, with its first output.
  bool is_hidden_in(const Site& site, const Value& result, const Lowering& lowering);

 private:
  bool counts_pixels(const Constant& constant) const;

  std::set<double> pixel_counts_;  // Of what has been summarised so far.
};

}  // namespace flatout::graph
