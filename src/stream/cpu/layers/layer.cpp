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

const float* Layer::take_ceiling() {
  if (stage().finishes.empty()) return nullptr;
  const Finish& first = stage().finishes.front();
  if (first.pointwise.function != graph::Function::kMin || first.operand >= 0) return nullptr;
  first_finish_ = 1;
  return finish_constants_.front().data();
}

void Layer::finish(int64_t y, Range columns, const Rings& rings) const {
  if (first_finish_ == stage().finishes.size()) return;
  for (int64_t plane = 0; plane < out_planes(); ++plane) {
    float* pixels = out_ring(rings).at(y, plane, columns.begin);
    for (size_t i = first_finish_; i < stage().finishes.size(); ++i) {
      const auto& [pointwise, operand, is_spread] = stage().finishes[i];
      const Size at = is_spread ? Size{} : Size{y, columns.begin};
      const float* second = operand < 0 ? &finish_constants_[i][plane * lanes()]
                                        : rings[operand].at(at[kY], plane, at[kX]);
      kernels().apply(pointwise.function, pixels, second, operand < 0 || is_spread ? 0 : lanes(),
                      columns.size());
    }
  }
}

void RowLayer::run(Rect area, Workspace& workspace) const {
  workspace.for_each_piece(
      area, widest_piece(out_planes()),
      [&](int64_t y, Range columns, Worker& worker) { make_row(y, columns, workspace, worker); });
}

void RowLayer::make_row(int64_t y, Range columns, const Workspace& workspace,
                        Worker& worker) const {
  for_each_part(columns, widest_piece(out_planes()), [&](Range part) {
    compute(y, part, workspace, worker);
    finish(y, part, worker.rings);
  });
}

}  // namespace flatout::stream::cpu
