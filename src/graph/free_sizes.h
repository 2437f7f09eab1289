#pragma once

#include "graph/lower/lowering.h"

namespace flatout::graph {

struct FreedGraph {
  std::vector<OnnxNode> nodes;
  // A step in the input's size that every stride divides. A graph that accepts one size accepts the
  // next, and each tensor's growth between the two shows its resolution.
  int64_t growth_px = 0;
  // A Resize to a size has become one by a ratio, which is right only at sizes like the declared
  // one.
  bool assumes_ratios = false;
};

// The graph holds a size that is right for one input size only, and can't be freed.
class BakedSize : public Unanalysable {
 public:
  using Unanalysable::Unanalysable;
};

// `model` without unused nodes, and with what follows from its weights alone added to them.
// Throws Unanalysable.
OnnxModel with_constants_folded(OnnxModel model, const Layout& layout);

// The model's nodes, rewritten so that they hold no size. The graph is followed at `input` and at
// a much larger size, side by side; a node whose output doesn't grow has a size baked in. That is
// mended only if `is_declared`, because only then is it known which input the size belongs to.
// Throws SizeRejected, BakedSize or Unanalysable.
FreedGraph free_sizes(const OnnxModel& model, const Shape& input, const Layout& layout,
                      bool is_declared);

}  // namespace flatout::graph
