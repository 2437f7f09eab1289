#pragma once

#include "evidence/input.h"
#include "records/layer_record.h"

namespace flatout::evidence {

struct OrtProfile {
  // A layer's device is its provider's name without "ExecutionProvider".
  std::vector<records::Layers> calls;
  std::vector<double> call_seconds;
  double load_seconds = 0;
};

// Throws Error.
OrtProfile read_ort_profile(Input& input);

}  // namespace flatout::evidence
