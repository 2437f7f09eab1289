#include "stream/stages.h"

namespace flatout::stream {

Range Stage::input_for(Axis axis, Range out) const {
  return graph::needs(op, axis, out.coarser(block[axis]), input_size[axis]);
}

Read Stage::read(size_t index, Axis axis, Range out) const {
  if (index < sources.size()) {
    return {sources[index].stage, input_for(axis, out).coarser(sources[index].doubled ? 2 : 1)};
  }
  const int operand = finishes[index - sources.size()].operand;
  return operand < 0 ? Read{} : Read{operand, out};
}

}  // namespace flatout::stream
