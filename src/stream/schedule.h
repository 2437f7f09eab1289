#pragma once

#include <functional>
#include <span>

#include "stream/stages.h"

namespace flatout::stream {

// How a back end wants one stage run, and roughly what that costs it.
struct Traits {
  Size alignment{1, 1};  // Every step starts and ends on multiples of this.
  // Steps are efficient in multiples of this many rows. If it is no more than the alignment, the
  // stage makes just the rows that are asked for.
  int64_t granule_rows = 1;
  double bytes_per_pixel = 0;
  double ns_per_pixel = 0;
  double ns_per_step = 0;
  // If not 0, it has one reader, whose steps make its rows as they go and hold only so many. Its
  // own steps do nothing, and come right before those.
  int64_t window_rows = 0;
  double repeats = 1;  // How often each pixel is made, on average.
  // For the last stage: before each of its steps, every other stage takes one of any length. The
  // image's rows are then held for three steps: one is decoded, one computed and one delivered.
  bool sets_pace = false;
};

// For each stage, the positions to compute along one axis for positions `out` of the last.
std::vector<Range> stage_ranges(const Stages& stages, std::span<const Traits> traits, Axis axis,
                                Range out);

// Where the last stage sets the pace, it makes `pace_rows` in a step. Otherwise each stage writes
// about `bytes`, and at least one granule.
struct Step {
  double bytes = 0;
  int64_t pace_rows = 0;
  bool operator==(const Step&) const = default;
};

// The pace at which the stages write about `bytes` each on average, for `columns` of the last.
int64_t pace_for(const Stages& stages, std::span<const Traits> traits, Range columns, double bytes);

// The order in which one rectangle's rows pass through the stages. Each stage makes rows only when
// a later one needs them, so each holds few: a skip connection becomes a delay line.
class Schedule {
 public:
  using Visit = std::function<void(int stage, Range rows)>;

  // The arguments must outlive this.
  Schedule(const Stages& stages, std::span<const Traits> traits, Rect out, Step step);

  Rect area(size_t stage) const { return {rows_[stage], columns_[stage]}; }
  // Visits every step. When one is visited, all the rows that it reads have been.
  void play(const Visit& visit) const;
  // The same, and tells the first of the stage's rows that is still needed.
  void play(const std::function<void(int stage, Range rows, int64_t first_needed)>& visit) const;
  // For each stage, the most rows that must be held at once: as a ring, row y goes at y % that.
  std::vector<int64_t> rows_held() const;

 private:
  void step_together(int64_t end, std::vector<int64_t>& done, const Visit& visit) const;
  void make_rows(int stage, int64_t end, std::vector<int64_t>& done, const Visit& visit) const;
  void make_outer_sources(int stage, Range rows, std::vector<int64_t>& done,
                          const Visit& visit) const;

  const Stages& stages_;
  std::span<const Traits> traits_;
  std::vector<Range> rows_;
  std::vector<Range> columns_;
  std::vector<int64_t> step_rows_;
  std::vector<bool> reads_windows_;
};

}  // namespace flatout::stream
