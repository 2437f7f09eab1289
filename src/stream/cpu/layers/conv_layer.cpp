#include "stream/cpu/layers/conv_layer.h"

namespace flatout::stream::cpu {

namespace {

bool is_rectifier(const Finish& finish) {
  const auto& [function, constant] = finish.pointwise;
  return function == graph::Function::kMax && !constant.empty() && constant.front() == 0;
}

// Looks through a few stages that only move or pool pixels.
bool reads_rectified(const Stages& stages, const Stage& stage, int reach = 3) {
  return reach > 0 && std::ranges::any_of(stage.sources, [&](Source source) {
           const Stage& from = stages[source.stage];
           if (std::ranges::any_of(from.finishes, is_rectifier)) return true;
           return from.channels.empty() ? reads_rectified(stages, from, reach - 1)
                                        : from.channels.front().slope == 0;
         });
}

}  // namespace

ConvLayer::ConvLayer(const LayerSpec& spec)
    : Layer(spec),
      bias_(out_vectors() * lanes()),
      slope_(out_vectors() * lanes()),
      reads_zeros_(reads_rectified(spec.stages, stage())) {
  for (int64_t lane = 0; lane < out_vectors() * lanes(); ++lane) {
    if (const ConvChannel* channel = channel_at(lane)) {
      bias_[lane] = channel->bias;
      slope_[lane] = channel->slope;
    }
  }
}

std::vector<Range> ConvLayer::cut_into_panels(int64_t widest) const {
  std::vector<Range> panels(ceil_div(out_vectors(), widest));
  for (int64_t i = 0; i < std::ssize(panels); ++i) {
    panels[i] = Range{0, out_vectors()}.piece(i, std::ssize(panels));
  }
  return panels;
}

Rect ConvLayer::stage_area(Rect own) const {
  for (const Axis axis : kAxes) {
    own[axis] = {own[axis].begin * stage().block[axis], own[axis].end * stage().block[axis]};
  }
  return own;
}

float* ConvLayer::out_at(const Ring& ring, int64_t vector, int64_t y, int64_t x) const {
  const auto [height, width] = stage().block;
  const auto [phase, plane] = std::div(vector, ring.planes);
  return ring.at(y * height + phase / width, plane, x * width + phase % width);
}

void ConvLayer::finish_area(Rect own, const Rings& rings) const {
  const Rect area = stage_area(own);
  for (int64_t y = area[kY].begin; y < area[kY].end; ++y) finish(y, area[kX], rings);
}

void ConvLayer::prefetch_output(Rect own, const Workspace& workspace, PrefetchList& list) const {
  list.add(out_ring(workspace.rings), stage_area(own));
  for (const Finish& finish : stage().finishes) {
    if (finish.operand >= 0 && !finish.is_spread)
      list.add(workspace.rings[finish.operand], stage_area(own));
  }
}

void ConvLayer::gather(const float* row, Range valid, int64_t first, int64_t stride, int64_t count,
                       float* to) const {
  const Range inside = graph::Window{count, 1, stride}.taps_in(first, valid);
  if (inside.size() < count) std::fill_n(to, count * lanes(), 0.0F);
  if (inside.empty()) return;
  kernels().copy(row + (first + inside.begin * stride - valid.begin) * lanes(), stride * lanes(),
                 to + inside.begin * lanes(), lanes(), inside.size());
}

}  // namespace flatout::stream::cpu
