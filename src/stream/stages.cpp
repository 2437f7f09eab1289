#include "stream/stages.h"

namespace flatout::stream {

Range Stage::input_for(Axis axis, Range out) const {
  return graph::needs(op, axis, out.coarser(block[axis]), input_size[axis]);
}

Read Stage::read(size_t index, Axis axis, Range out) const {
  if (index < sources.size()) {
    return {sources[index].stage, input_for(axis, out).coarser(sources[index].doubled ? 2 : 1)};
  }
  const Finish& finish = finishes[index - sources.size()];
  if (finish.operand < 0) return {};
  return {finish.operand, finish.is_spread ? Range{0, 1} : out};
}

}  // namespace flatout::stream
