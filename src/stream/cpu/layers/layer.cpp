#include "stream/cpu/layers/layer.h"

namespace flatout::stream::cpu {

Layer::Layer(const LayerSpec& spec) : spec_(spec) {
  for (const Source source : stage().sources) {
    const int64_t first = in_planes_.empty() ? 0 : in_planes_.back().channels.end;
    int64_t index = 0;
    for (const Range channels : cut({0, spec.stages[source.stage].shape.channels}, lanes())) {
      in_planes_.push_back({source.stage, index++, source.doubled, channels.shifted(first)});
    }
  }
  for (const Finish& finish : stage().finishes) {
    const Floats& padded = finish_constants_.emplace_back(out_planes() * lanes());
    std::ranges::copy(finish.pointwise.constant, padded.data());
  }
}

// Times are those of one core of a recent desktop. Only their proportions matter.
Traits Layer::traits() const {
  constexpr double kNsPerByte = 0.03;
  constexpr double kNsPerFlopAndLane = 0.07;
  constexpr double kNsToGatherThreads = 1500;
  Traits traits;
  traits.bytes_per_pixel = static_cast<double>(out_planes() * lanes()) * sizeof(float);
  traits.ns_per_pixel = traits.bytes_per_pixel * kNsPerByte +
                        stage().flops_per_pixel * kNsPerFlopAndLane / static_cast<double>(lanes());
  const double weight_bytes = static_cast<double>(needs().weights) * sizeof(float);
  traits.ns_per_step = threads() * kNsToGatherThreads + weight_bytes * kNsPerByte / 2;
  return traits;
}

void Layer::finish(int64_t y, Range columns, const Workspace& workspace) const {
  if (stage().finishes.empty()) return;
  for (int64_t plane = 0; plane < out_planes(); ++plane) {
    float* pixels = out_ring(workspace).at(y, plane, columns.begin);
    for (size_t i = 0; i < stage().finishes.size(); ++i) {
      const auto& [pointwise, operand, is_spread] = stage().finishes[i];
      const Size at = is_spread ? Size{} : Size{y, columns.begin};
      const float* second = operand < 0 ? &finish_constants_[i][plane * lanes()]
                                        : workspace.rings[operand].at(at[kY], plane, at[kX]);
      kernels().apply(pointwise.function, pixels, second, operand < 0 || is_spread ? 0 : lanes(),
                      columns.size());
    }
  }
}

void RowLayer::run(Rect area, Workspace& workspace) const {
  workspace.for_each_piece(area, widest_piece(out_planes()),
                           [&](int64_t y, Range columns, Worker& worker) {
                             compute(y, columns, workspace, worker);
                             finish(y, columns, workspace);
                           });
}

}  // namespace flatout::stream::cpu
