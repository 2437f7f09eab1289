#pragma once

#include "measure/candidate.h"

namespace flatout::measure {

// Times candidates' layers, in workers of their own, because profiling slows a call.
class Profiler {
 public:
  // Each layer's median, with its arithmetic and traffic where they can be told. Throws Error.
  records::Profile profile(const Candidate& candidate, double seconds = 1);
  // The same, with the peak of its device if that is the CPU.
  records::Profile profile_against_peak(const Candidate& candidate);

 private:
  const std::vector<graph::LayerWork>& work_of(const Workload& workload);

  std::map<const Workload*, std::vector<graph::LayerWork>> work_;  // At the least batch.
  std::map<int, records::Peak> peaks_;                             // By threads.
};

}  // namespace flatout::measure
