#pragma once

#include "tune/demands.h"
#include "tune/laboratory.h"

namespace flatout::tune {

// The settings that a search may try, and which of them are next to each other.
struct Space {
  // Each is a model on a target, at its usual batch. The options that it has stay as they are.
  Points families;
  int physical_cores = 1;
  std::vector<int64_t> threads;  // In rising order.
  std::vector<int64_t> streams;  // Empty for any that suit.
  std::vector<int64_t> batches;  // In rising order.

  bool allows_defaults = true;  // Not if the user has chosen the threads or streams.

  // The family's engine, left to itself.
  static Point defaults(const Point& family);
  // The family with a thread for each core, making one call at a time.
  Point plain(const Point& family) const;
  // Its likeliest settings.
  Points starts(const Point& family, const Demands& demands) const;

  Points other_threads(const Point& family, const Point& point, const Demands& demands) const;
  // `stride` is how far along the batches to look.
  Points other_batches(const Point& point, int stride) const;
  // With spinning, pinning, the flushing of denormals or CUDA graphs the other way, where its
  // engine has those.
  static Points other_switches(const Point& family, const Point& point);
};

}  // namespace flatout::tune
