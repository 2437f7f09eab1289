#pragma once

#include "evidence/text/lines.h"
#include "records/evidence.h"

namespace flatout::evidence {

// Takes the batch from the first of the shapes in "x:8x3x224x224,y:8x4" or "x[8,3,224,224]", and
// its other sizes as what sets the run apart.
inline void take_shape(std::string_view shapes, records::Run& run) {
  static const Pattern shape(R"((?:^|[:=\[{] ?)(\d+)((?:[x,] ?\d+)+)(?:$|[\]},;:\s]))");
  static const Pattern size(R"(\d+)");
  const std::vector<Match> all = shape.find_all(shapes);
  if (all.empty() || all.front().count(1) == 0) return;
  Dims dims{all.front().count(1)};
  for (const Match& side : size.find_all(all.front()[2])) dims.push_back(side.count(0));
  // One image, or a list of points, has no batch.
  const bool is_image = dims.size() == 3 && (dims[0] == 3 || dims[2] == 3);
  const bool is_list =
      (dims.size() <= 3 && dims[0] >= 10'000) ||
      std::ranges::any_of(all, [&](const Match& other) { return other.count(1) != dims[0]; });
  if (is_image || is_list) dims.insert(dims.begin(), 1);
  run.result.batch = dims.front();
  run.result.shapes = {dims};
}

}  // namespace flatout::evidence
