#pragma once

#include <span>

#include "stream/cuda/tensor_cores.h"
#include "stream/cuda/warp_instructions.h"

namespace flatout::stream::cuda {

// Runs the real kernel's code at once, over threads.h.
void run_on_warps(const Convolve& task, ElementType element, int tiling, Rect area);

// Stands in for all forms of the warpgroups' own.
template <class Operand>
void start_product(std::span<Sums> sums, bool adds, const Words<4>& a, const uint4* weights,
                   int stride);

}  // namespace flatout::stream::cuda
