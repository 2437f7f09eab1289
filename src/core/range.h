#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace flatout {

// Division towards minus infinity, as coordinates left of an image need. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return -floor_div(-value, divisor); }
constexpr int64_t round_down(int64_t value, int64_t unit) { return floor_div(value, unit) * unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

// The positions [begin, end) along one axis.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr bool empty() const { return end <= begin; }
  constexpr int64_t size() const { return empty() ? 0 : end - begin; }
  constexpr bool contains(int64_t at) const { return begin <= at && at < end; }
  constexpr bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  constexpr Range shifted(int64_t by) const { return {begin + by, end + by}; }
  constexpr Range within(Range bounds) const {
    return {std::max(begin, bounds.begin), std::min(end, bounds.end)};
  }
  // What the positions become when each is moved to the nearest one in `bounds`.
  constexpr Range clamped(Range bounds) const {
    return {std::clamp(begin, bounds.begin, bounds.end - 1),
            std::clamp(end, bounds.begin + 1, bounds.end)};
  }
  constexpr Range aligned(int64_t unit) const {
    return empty() ? *this : Range{round_down(begin, unit), round_up(end, unit)};
  }
  // The positions that hold these on an axis `factor` times coarser.
  constexpr Range coarser(int64_t factor) const {
    return empty() ? Range{} : Range{floor_div(begin, factor), ceil_div(end, factor)};
  }
  // Piece `index` of `count` nearly equal pieces.
  constexpr Range piece(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
  bool operator==(const Range&) const = default;
};

constexpr Range hull(Range a, Range b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

// Consecutive pieces of `length`; the last may be shorter.
inline std::vector<Range> cut(Range whole, int64_t length) {
  std::vector<Range> pieces;
  for (int64_t at = whole.begin; at < whole.end; at += length) {
    pieces.push_back(Range{at, at + length}.within(whole));
  }
  return pieces;
}

enum Axis : uint8_t { kY = 0, kX = 1 };
inline constexpr std::array<Axis, 2> kAxes{kY, kX};

template <class T>
using PerAxis = std::array<T, 2>;
using Size = PerAxis<int64_t>;
using Rect = PerAxis<Range>;

// Rectangles of `size`, or less at the edges, from left to right and then from the top.
template <class Visit>
void for_each_rectangle(Rect whole, Size size, const Visit& visit) {
  for (const Range rows : cut(whole[kY], size[kY])) {
    for (const Range columns : cut(whole[kX], size[kX])) visit(Rect{rows, columns});
  }
}

// An image or an activation: one item of a batch.
struct Shape {
  int64_t channels = 0;
  Size size{};

  Range extent(Axis axis) const { return {0, size[axis]}; }
  Rect area() const { return {extent(kY), extent(kX)}; }
  double pixels() const { return static_cast<double>(size[kY]) * static_cast<double>(size[kX]); }
  bool operator==(const Shape&) const = default;
};

}  // namespace flatout
