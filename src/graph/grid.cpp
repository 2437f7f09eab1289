#include "graph/grid.h"

#include <ranges>

namespace flatout::graph {
namespace {

int64_t whole_length(const Tiling& tiling, Axis axis) {
  return tiling.frame().graph.input().size[axis];
}

// A tile ends a multiple of the alignment before the whole input does.
int64_t valid_length(const Tiling& tiling, Axis axis, int64_t wanted) {
  const int64_t whole = whole_length(tiling, axis);
  return whole -
         round_up(std::max<int64_t>(0, whole - wanted), tiling.geometry(axis).alignment_px());
}

// How much of the result the first tile gives, and how far on the second must start.
std::pair<int64_t, int64_t> first_kept_and_stride(const Tiling& tiling, Axis axis, int64_t length) {
  const int64_t result = tiling.frame().wanted[axis].size();
  if (length >= whole_length(tiling, axis)) return {result, length};
  const auto ends = std::views::iota(int64_t{1}, result);
  const auto kept = static_cast<int64_t>(
      std::ranges::partition_point(
          ends, [&](int64_t end) { return tiling.input_for(axis, {0, end}).end <= length; }) -
      ends.begin());
  return {kept, kept == 0 ? 0 : tiling.input_for(axis, {kept, result}).begin};
}

}  // namespace

int64_t tile_count(const Tiling& tiling, Axis axis, int64_t length) {
  const int64_t stride = first_kept_and_stride(tiling, axis, length).second;
  return stride <= 0 ? 0 : 1 + ceil_div(whole_length(tiling, axis) - length, stride);
}

std::vector<int64_t> even_tile_lengths(const Tiling& tiling, Axis axis) {
  const int64_t whole = whole_length(tiling, axis);
  const int64_t alignment = tiling.geometry(axis).alignment_px();
  std::vector<int64_t> lengths{whole};
  const auto cuts = std::views::iota(int64_t{0}, ceil_div(whole, alignment));
  for (int64_t count = 2; lengths.back() > 64; count += 1 + count / 12) {
    const auto is_enough = [&](int64_t cut) {
      const int64_t needed = tile_count(tiling, axis, whole - cut * alignment);
      return needed > 0 && needed <= count;
    };
    const int64_t length =
        whole -
        static_cast<int64_t>(std::ranges::partition_point(cuts, is_enough) - cuts.begin() - 1) *
            alignment;
    if (length < lengths.back()) lengths.push_back(length);
    if (count > whole) break;
  }
  return lengths;
}

Grid::Grid(const Tiling& tiling, Size tile) : tiling_(&tiling) {
  for (const Axis axis : kAxes) {
    tile_[axis] = valid_length(tiling, axis, tile[axis]);
    if (tile_[axis] <= 0) tile_[axis] = tile[axis];
  }
  if (tiling.obstacle() && tile_ != tiling.frame().graph.input().size)
    obstacle_ = tiling.obstacle();
  for (const Axis axis : kAxes) {
    if (obstacle_) return;
    std::tie(first_kept_[axis], stride_[axis]) = first_kept_and_stride(tiling, axis, tile_[axis]);
    count_[axis] = tile_count(tiling, axis, tile_[axis]);
    if (count_[axis] == 0) {
      obstacle_ = fmt::format("keeps nothing: the halo takes {} px on each side",
                              tiling.geometry(axis).halo_px());
    }
  }
  const std::optional<Shape> output = obstacle_ ? std::nullopt : tiling.output_of(tile_);
  if (!obstacle_ && !output) obstacle_ = "is too small for the network";
  output_ = output.value_or(Shape{});
  if (obstacle_) stride_ = count_ = {};
}

Grid::Span Grid::span(Axis axis, int64_t index) const {
  const Frame& frame = tiling_->frame();
  const AxisGeometry& geometry = tiling_->geometry(axis);
  const int64_t result = frame.wanted[axis].size();
  const int64_t start = std::min(index * stride_[axis], whole_length(*tiling_, axis) - tile_[axis]);
  const auto kept_end = [&](int64_t i) {
    return i + 1 == count_[axis]
               ? result
               : std::min(result, first_kept_[axis] + geometry.scaled(i * stride_[axis]));
  };
  return {Range{start, start + tile_[axis]}.shifted(-frame.image_offset[axis]),
          {index == 0 ? 0 : kept_end(index - 1), kept_end(index)},
          geometry.scaled(start) - frame.wanted[axis].begin};
}

}  // namespace flatout::graph
