#pragma once

#include "core/tensor.h"

namespace flatout::graph {

// ONNX's numbers for the element types, which ONNX Runtime uses too.
inline constexpr PerType<int> kOnnxTypes{1, 10, 16, 11, 3, 2, 5, 4, 6, 12, 7, 13, 9};

}  // namespace flatout::graph
