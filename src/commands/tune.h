#pragma once

#include "commands/measuring.h"
#include "records/tune_record.h"

namespace flatout::commands {

// Here the lists are what may be tried, and the memory and the rate are limits to be met.
struct TuneOptions : MeasureOptions {
  std::optional<measure::Goal> goal;
  std::optional<double> most_p99_seconds;
  std::optional<int> most_cores;
  bool batches_are_a_range = false;
  std::vector<Size> tiles;  // With their halos.
};

// A stop, or the end of the budget, gives the best so far. Throws UsageError; or Cancelled or Error
// before anything is measured.
records::TuneRecord tune(const TuneOptions& options);

}  // namespace flatout::commands
