#pragma once

#include <string_view>

#include "records/layer_record.h"

namespace flatout::evidence {

// The layers of each call in a profile that ONNX Runtime wrote. A layer's device is its provider's
// name without "ExecutionProvider". Throws Error.
std::vector<records::Layers> read_ort_profile(std::string_view text);

}  // namespace flatout::evidence
