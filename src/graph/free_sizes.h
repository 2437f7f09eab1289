#pragma once

#include "graph/lower/lowering.h"

namespace flatout::graph {

// How much larger the second of two trial sizes is. Every usual stride and scale divides it, so a
// graph that accepts one size accepts the other, and each tensor's growth shows its resolution.
inline constexpr int64_t kGrowth = int64_t{1024} * 9 * 5 * 7;

// The graph holds a size that is right for one input size only, and can't be freed.
class BakedSize : public Unanalysable {
 public:
  using Unanalysable::Unanalysable;
};

// `model` without unused nodes, and with what follows from its weights alone added to them.
// Throws Unanalysable.
OnnxModel with_constants_folded(OnnxModel model, const Layout& layout);

// The model's nodes, rewritten so that they hold no size. The graph is followed at `input` and at
// a size kGrowth larger, side by side; a node whose output doesn't grow has a size baked in. That
// is mended only if `is_declared`, because only then is it known which input the size belongs to.
// Throws SizeRejected, BakedSize or Unanalysable.
std::vector<OnnxNode> free_sizes(const OnnxModel& model, const Shape& input, const Layout& layout,
                                 bool is_declared);

}  // namespace flatout::graph
