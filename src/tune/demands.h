#pragma once

#include "measure/statistics.h"

namespace flatout::tune {

// What the user wants of a setting.
struct Demands {
  measure::Goal goal = measure::Goal::kLatency;
  std::optional<double> p99_seconds;
  std::optional<double> memory_bytes;
  std::optional<int> cores;
  // By the affinity or the quota. An engine that pins its own threads can get past the first.
  std::optional<int> allowed_cores;
  // Assumed of an engine that does not tell its threads: a busy machine would hide them.
  int untold_threads = 0;
  records::Load load;  // With a rate, it must be kept up with.

  // Whether it was measured, and its outputs are right, also against the first model's.
  static bool is_sound(const records::Result& result);

  // How many times over its worst limit a sound result is; at most 1 if it meets them all. A search
  // has too few calls for a p99, so it goes by their p90 times `tail`.
  double excess(const records::Result& result, std::optional<double> tail = {}) const;
  // The limits that it misses, in words. Empty if there are none.
  std::string unmet(const records::Result& result) const;

  double cost(const records::Result& result) const {
    return measure::cost_of(result.blocks, goal).value;
  }
};

}  // namespace flatout::tune
