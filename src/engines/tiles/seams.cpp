#include "engines/tiles/seams.h"

#include "engines/tensor_pixels.h"

namespace flatout::engines::tiles {

Seams::Seams(const Shape& result, Size overlap, ElementType type)
    : result_(result),
      overlap_(overlap),
      holds_labels_(holds_labels(type)),
      disagreement_(type),
      below_(overlap[kY] * result.size[kX] * result.channels) {}

void Seams::fade(const float* from, float* into, int64_t values, int64_t step, int64_t steps) {
  float weight = (static_cast<float>(step) + 0.5F) / static_cast<float>(steps);
  if (holds_labels_) weight = std::round(weight);
  for (int64_t i = 0; i < values; ++i) {
    disagreement_.compare(from[i], into[i]);
    into[i] = from[i] + weight * (into[i] - from[i]);
  }
}

void Seams::add(const Tensor& tile, Rect area, PixelSink& sink) {
  const int64_t channels = result_.channels;
  const auto at = [&](int64_t y, int64_t x) {
    return tile.floats() + ((y - area[kY].begin) * area[kX].size() + x - area[kX].begin) * channels;
  };
  for (const float value : std::span(tile.floats(), tile.count())) disagreement_.see(value);
  Rect final = area;
  for (const Axis axis : kAxes) {
    if (area[axis].end < result_.size[axis]) final[axis].end -= overlap_[axis];
  }

  const int64_t edge = overlap_[kX] * channels;
  right_.resize(area[kY].size() * edge);
  for (int64_t y = area[kY].begin; y < area[kY].end; ++y) {
    float* saved = right_.data() + (y - area[kY].begin) * edge;
    for (int64_t i = 0; area[kX].begin > 0 && i < overlap_[kX]; ++i)
      fade(saved + i * channels, at(y, area[kX].begin + i), channels, i, overlap_[kX]);
    std::copy(at(y, final[kX].end), at(y, area[kX].end), saved);
  }
  for (int64_t i = 0; i < overlap_[kY]; ++i) {
    float* saved = &below_[(i * result_.size[kX] + final[kX].begin) * channels];
    const int64_t values = final[kX].size() * channels;
    if (area[kY].begin > 0)
      fade(saved, at(area[kY].begin + i, final[kX].begin), values, i, overlap_[kY]);
    if (final[kY].end < area[kY].end)
      std::copy_n(at(final[kY].end + i, final[kX].begin), values, saved);
  }
  TensorPixels(tile, "YXC").write_to(sink, {area[kY].begin, area[kX].begin}, final);
  sink.finished(final);
}

}  // namespace flatout::engines::tiles
