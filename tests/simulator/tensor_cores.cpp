// Our own convolution: what it must compute, in plain loops; or, if told "warps", the kernel
// itself.

#include "kernel_on_warps.h"
#include "queue.h"
#include "stream/cuda/bodies.h"

namespace flatout::stream::cuda {
namespace {

// The weights of each output, in the order of inputs_at().
template <class Element>
std::vector<float> plain_weights(const Convolve& task, int64_t outputs) {
  const int64_t inputs = int64_t{task.chunks} * kChunkBytes / int64_t{sizeof(Element)};
  std::vector<float> weights;
  for (int64_t i = 0; i < outputs * task.side * task.side * inputs; ++i) {
    const auto [output, tap] = std::div(i / inputs, int64_t{task.side} * task.side);
    weights.push_back(static_cast<float>(static_cast<const Element*>(task.weights)[weight_place(
        output, tap, i % inputs, task.side, task.chunks, sizeof(Element))]));
  }
  return weights;
}

// Tap by tap, with each source padded to whole chunks.
template <class Element>
std::vector<float> inputs_at(const Convolve& task, Size own) {
  std::vector<float> inputs;
  for (int tap = 0; tap < task.side * task.side; ++tap) {
    const int64_t y = own[kY] - task.padding[kY] + tap / task.side;
    const int64_t x = own[kX] - task.padding[kX] + tap % task.side;
    const bool is_valid = task.valid[kY].contains(y) && task.valid[kX].contains(x);
    for (const auto& [view, is_doubled] : task.sources) {
      const int shift = is_doubled ? 1 : 0;
      for (int64_t c = 0; c < view.packs * kPack; ++c)
        inputs.push_back(is_valid ? value_at<Element>(view, y >> shift, x >> shift, c) : 0);
      inputs.resize(round_up(std::ssize(inputs), kChunkBytes / sizeof(Element)));
    }
  }
  return inputs;
}

template <class Element>
void convolve_pack(const Convolve& task, Size own, int64_t pack, std::span<const float> inputs,
                   std::span<const float> weights) {
  const auto [phase, depth] = std::div(pack, task.to.packs);
  const Place at{own[kY] * task.block[kY] + phase / task.block[kX],
                 own[kX] * task.block[kX] + phase % task.block[kX], depth};
  Values values = task.addend.data != nullptr ? load<Element>(task.addend, at) : Values{};
  for (int i = 0; i < kPack; ++i) {
    const int64_t output = pack * kPack + i;
    const float sum = simulator::as_summed(
        simulator::dot(inputs, weights.subspan(output * inputs.size(), inputs.size())),
        sizeof(Element) == sizeof(float) && !task.keeps_fp32);
    values[i] += apply(graph::Function::kPRelu, sum + task.bias[output], task.slope[output]);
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
      const std::vector<float> weights = plain_weights<Element>(task, packs * kPack);
      for (int64_t i = 0; i < area[kY].size() * area[kX].size(); ++i) {
        const Size own{area[kY].begin + i / area[kX].size(), area[kX].begin + i % area[kX].size()};
        const std::vector<float> inputs = inputs_at<Element>(task, own);
        for (int64_t pack = 0; pack < packs; ++pack)
          convolve_pack<Element>(task, own, pack, inputs, weights);
      }
    });
  });
  return cudaSuccess;
}

}  // namespace flatout::stream::cuda
