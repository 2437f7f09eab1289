#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/timeline.h"

// A timeline in sums, which is also all that a profiler's summary holds.
namespace flatout::records {

// All the kernels, or copies, of one name.
struct WorkTotal {
  std::string name;
  WorkKind kind = WorkKind::kKernel;
  int64_t count = 0;
  double seconds = 0;
};

// Where the time of one or more blocking calls went.
struct CallSplit {
  std::string name;
  int64_t count = 0;
  double seconds = 0;
  double waiting_seconds = 0;  // For work that was queued before it.
  double copy_seconds = 0;     // In its own copy.
  int64_t correlation = kNoCorrelation;
  std::vector<WorkTotal> waited_for;  // The longest first.

  double rest_seconds() const { return std::max(0.0, seconds - waiting_seconds - copy_seconds); }
};

struct Usage {
  std::string file;
  int64_t process = 0;
  std::string program;
  std::string device;
  std::optional<double> span_seconds;  // From its first device work to its last; not in a summary.
  double busy_seconds = 0;
  std::vector<WorkTotal> work;           // The longest first, as are the next two.
  std::vector<CallSplit> calls;          // By name. A summary doesn't split them.
  std::vector<CallSplit> longest_calls;  // One by one.
  std::string label;                     // Tells it from the other processes.

  double seconds_of(bool copies) const {
    double seconds = 0;
    for (const WorkTotal& total : work)
      seconds += is_copy(total.kind) == copies ? total.seconds : 0;
    return seconds;
  }
};

}  // namespace flatout::records
