// Our own convolution: what it must compute, in plain loops; or, if told "warps", the kernel
// itself.

#include "kernel_on_warps.h"
#include "queue.h"
#include "stream/cuda/bodies.h"

namespace flatout::stream::cuda {
namespace {

template <class Element>
float sum_at(const Convolve& task, Size own, int64_t output) {
  constexpr int64_t kChunkInputs = kChunkBytes / sizeof(Element);
  float total = 0;
  for (int tap = 0; tap < task.side * task.side; ++tap) {
    const int64_t y = own[kY] - task.padding[kY] + tap / task.side;
    const int64_t x = own[kX] - task.padding[kX] + tap % task.side;
    if (!task.valid[kY].contains(y) || !task.valid[kX].contains(x)) continue;
    int64_t first = 0;
    for (const auto& [view, is_doubled] : task.sources) {
      const int shift = is_doubled ? 1 : 0;
      for (int64_t c = 0; c < view.packs * kPack; ++c) {
        const int64_t place =
            weight_place(output, tap, first + c, task.side, task.chunks, sizeof(Element));
        total += value_at<Element>(view, y >> shift, x >> shift, c) *
                 static_cast<float>(static_cast<const Element*>(task.weights)[place]);
      }
      first += round_up(view.channels, kChunkInputs);
    }
  }
  return simulator::as_summed(total, sizeof(Element) == sizeof(float) && !task.keeps_fp32);
}

template <class Element>
void convolve_pack(const Convolve& task, Size own, int64_t pack) {
  const auto [phase, depth] = std::div(pack, task.to.packs);
  const Place at{own[kY] * task.block[kY] + phase / task.block[kX],
                 own[kX] * task.block[kX] + phase % task.block[kX], depth};
  Values values = task.addend.data != nullptr ? load<Element>(task.addend, at) : Values{};
  for (int i = 0; i < kPack; ++i) {
    const int64_t output = pack * kPack + i;
    values[i] += apply(graph::Function::kPRelu,
                       sum_at<Element>(task, own, output) + task.bias[output], task.slope[output]);
    if (task.overflow != nullptr && !is_finite(static_cast<Element>(values[i]))) *task.overflow = 1;
  }
  pack_at<Element>(task.to, at) = rounded<Element>(values);
}

}  // namespace

// In plain loops they would all be the same.
int tilings_for(const cudaDeviceProp& gpu) {
  if (gpu.major < 8) return 0;
  return simulator::is_told("warps") ? kTilings : 1;
}

cudaError_t launch_warpgroups(const Convolve& task, ElementType element, int tiling, Rect area,
                              cudaStream_t stream) {
  return launch_warps(task, element, tiling, area, stream);
}

cudaError_t launch_warps(const Convolve& task, ElementType element, int tiling, Rect area,
                         cudaStream_t stream) {
  simulator::require(!simulator::is_told("turing") && Range{0, kTilings}.contains(tiling),
                     "the GPU must have the kernel");
  simulator::enqueue(stream, [=] {
    if (simulator::is_told("warps")) return run_on_warps(task, element, tiling, area);
    const int64_t packs = task.block[kY] * task.block[kX] * task.to.packs;
    with_element(element, [&]<class Element>(Element) {
      for (int64_t i = 0; i < area[kY].size() * area[kX].size() * packs; ++i) {
        const auto [y, x] = std::div(i / packs, area[kX].size());
        convolve_pack<Element>(task, {area[kY].begin + y, area[kX].begin + x}, i % packs);
      }
    });
  });
  return cudaSuccess;
}

}  // namespace flatout::stream::cuda
