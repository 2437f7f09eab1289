#pragma once

#include "diagnose/cliffs.h"
#include "tune/trials.h"

namespace flatout::tune {

// Measures one setting at many batches, or at many square tiles, and finds its cliffs.
class SizeSweep {
 public:
  // It varies the tile of `point` if that has one, and else the batch. Sizes are multiples of
  // `unit`.
  SizeSweep(Trials& trials, Point point, int64_t unit)
      : trials_(trials), point_(std::move(point)), unit_(unit) {}

  // With `probes_neighbours`, also a size just beside each: powers of two alone may all be slow.
  void run(const std::vector<int64_t>& sizes, bool probes_neighbours);

  const Point& point() const { return point_; }
  const diagnose::Sweep& sweep() const { return sweep_; }
  const records::Cliffs& cliffs() const { return cliffs_; }
  std::optional<records::Finding> finding() const;

 private:
  Point point_at(int64_t size) const;
  diagnose::Sweep measure(const std::vector<int64_t>& sizes, Trials::Manner manner);
  void add(const std::vector<int64_t>& sizes);
  // Measures each again beside its usual neighbours, in new workers, and keeps those that stay
  // slow.
  void confirm(const std::vector<int64_t>& suspects);
  void narrow_rule();
  void compare_layers();
  std::vector<int64_t> usual_neighbours(int64_t size, const std::vector<int64_t>& slow) const;

  Trials& trials_;
  Point point_;
  int64_t unit_;
  diagnose::Sweep sweep_;
  records::Cliffs cliffs_;
  std::string cause_;
};

}  // namespace flatout::tune
