#include "stream/cuda/bodies.h"

namespace flatout::stream::cuda {
namespace {

constexpr unsigned kThreads = 256;
constexpr int64_t kMostGridRows = 65535;

// Neighbouring threads take neighbouring memory.
template <class Element, class Kind>
__global__ void run_body(const __grid_constant__ Kind task, Rect area, unsigned depth) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const int64_t x = area[kX].begin + index / depth;
  if (x >= area[kX].end) return;
  for (int64_t y = area[kY].begin + blockIdx.y; y < area[kY].end; y += gridDim.y)
    body<Element>(task, {y, x, index % depth});
}

template <class Element, class Kind>
void launch_as(const Kind& task, Rect area, int64_t depth, cudaStream_t stream) {
  const dim3 grid(ceil_div(area[kX].size() * depth, kThreads),
                  std::min(area[kY].size(), kMostGridRows));
  run_body<Element><<<grid, kThreads, 0, stream>>>(task, area, depth);
}

}  // namespace

cudaError_t launch(const Task& task, ElementType element, Rect area, int64_t depth,
                   cudaStream_t stream) {
  if (area[kX].size() * depth > INT32_MAX) return cudaErrorInvalidConfiguration;
  with_element(element, [&](auto zero) {
    std::visit([&](const auto& kind) { launch_as<decltype(zero)>(kind, area, depth, stream); },
               task);
  });
  return cudaGetLastError();
}

}  // namespace flatout::stream::cuda
