#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <span>
#include <string_view>

// Stands in for CUDA and cuDNN under the real back end. Queued work runs as late as the rules
// allow, so that a missing dependency gives a wrong result; new memory starts with NaN.
namespace simulator {

void enqueue(cudaStream_t stream, std::function<void()> work);

// Whether FLATOUT_SIMULATOR has this word.
bool is_told(std::string_view word);

// Of two that are equally long.
float dot(std::span<const float> a, std::span<const float> b);
// A convolution's sum, as the device gives it.
float as_summed(float exact, bool is_tf32);

// Ends the process: real hardware would give wrong values, or none.
void require(bool holds, const char* rule);

bool is_on_device(const void* start, size_t bytes);

}  // namespace simulator
