#pragma once

#include "tune/size_sweep.h"
#include "tune/tile_table.h"

namespace flatout::tune {

// Measures single calls of the tiles that arithmetic has left, and a sample of streaming, and works
// out from them what the whole image takes.
class TileSearch {
 public:
  // The laboratory's model must take `probe`-sized images unless a point has a tile.
  TileSearch(Trials& trials, const graph::Tiling& tiling, records::TileTable& table, Size probe)
      : trials_(trials), tiling_(tiling), table_(table), probe_(probe) {}

  // `targets` have all their options. Each option of the table is tried on the best of them.
  void run(const Points& targets, bool varies_batch);
  // For squares of these sides, on that same target.
  std::optional<records::Finding> find_cliffs(const std::vector<int64_t>& sides);
  void confirm(double seconds);

  // With their figures for the whole image, from the best. Estimates rank behind all that were
  // measured and fit.
  Results results() const;

 private:
  void try_options(const std::vector<records::TileOption>& options);
  void try_batches();
  Point sample_for_streaming(const Point& target) const;
  Point point_for(const records::TileOption& option) const;
  // Nothing for a probe, or a size that is no option.
  std::optional<Result> with_image_figures(const Point& point, Result result) const;
  // From a probe's rate, for the likeliest way to use its target, if there was no time to measure
  // that.
  std::optional<Result> estimate_from(Point probe, Result result) const;
  double rows_bytes(const records::TileOption& option) const;
  // The least --memory under which `run` takes it.
  double bytes_to_run(const Point& point) const;
  Points ranked_points() const;

  Trials& trials_;
  const graph::Tiling& tiling_;
  records::TileTable& table_;
  Size probe_;
  std::optional<Point> tiler_;
};

}  // namespace flatout::tune
