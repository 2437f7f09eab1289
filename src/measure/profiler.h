#pragma once

#include "measure/candidate.h"

namespace flatout::measure {

// Each layer's median time over about `seconds` of calls, in a worker of its own, because profiling
// slows a call. Throws Error.
records::Profile take_profile(const Candidate& candidate, double seconds);

class Profiler {
 public:
  // Also with each layer's arithmetic and traffic, where they can be told, and a CPU's peaks.
  records::Profile profile_against_peak(const Candidate& candidate);

 private:
  const std::vector<graph::LayerWork>& work_of(const Workload& workload);

  std::map<const Workload*, std::vector<graph::LayerWork>> work_;  // At the least batch.
  std::map<int, records::Peak> peaks_;                             // By threads.
};

}  // namespace flatout::measure
