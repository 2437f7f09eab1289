#pragma once

#include "core/tensor.h"
#include "engines/target.h"
#include "graph/network.h"

// Drivers and providers have been known to give wrong values, and to say nothing. So a device first
// runs a small image beside the CPU.
namespace flatout::engines {

inline constexpr Size kTrialSize{32, 32};

// Fixed noise, at the size that the network's graph takes for an image of kTrialSize.
Tensor trial_input(const graph::Network& network);

// Their difference as a share of the range. Throws Error if it is more than `precision` explains.
double require_agreement(const Tensors& device, const Tensors& cpu, const Target& target,
                         std::string_view precision);

}  // namespace flatout::engines
