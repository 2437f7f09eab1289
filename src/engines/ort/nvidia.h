#pragma once

#include "engines/ort/providers.h"

// The CUDA and TensorRT providers.
namespace flatout::engines::ort {

// The target's own options, and those that its precision, DLA and cache stand for.
Options tensorrt_options(const Setup& setup);

// Throws Unavailable, or Error for an option that the provider refuses.
Provider append_nvidia(const Setup& setup, OrtSessionOptions* options);

// Reads what TensorRT warned of while it built. Throws Error if it ignored the DLA that was asked.
void read_tensorrt_warnings(const Target& target, const Provider& provider,
                            records::Placement& placement);

}  // namespace flatout::engines::ort
