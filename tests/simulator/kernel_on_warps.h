#pragma once

#include "stream/cuda/tensor_cores.h"

namespace flatout::stream::cuda {

// Runs the real kernel's code at once, over warps.h.
void run_on_warps(const Convolve& task, ElementType element, int tiling, Rect area);

}  // namespace flatout::stream::cuda
