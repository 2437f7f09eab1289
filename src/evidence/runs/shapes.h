#pragma once

#include "evidence/text/lines.h"
#include "records/evidence.h"

namespace flatout::evidence {

// Takes the batch from the first of the shapes in "x:8x3x224x224,y:8x4" or "x[8,3,224,224]", and
// its other sizes as what sets the run apart.
inline void take_shape(std::string_view shapes, records::Run& run) {
  static const Pattern first_shape(R"((?:^|[:=\[{] ?)(\d+)((?:[x,] ?\d+)+)(?:$|[\]},;:\s]))");
  const auto match = first_shape.find(shapes);
  if (!match || match->count(1) == 0) return;
  static const Pattern size(R"(\d+)");
  Dims dims{match->count(1)};
  for (const Match& side : size.find_all((*match)[2])) dims.push_back(side.count(0));
  run.result.batch = dims.front();
  run.result.shapes = {dims};
}

}  // namespace flatout::evidence
