#pragma once

#include "records/bench_record.h"

namespace flatout::diagnose {

struct BaselineVerdict {
  records::Findings findings;  // One for each row that both runs have.
  std::string failure;         // Empty if the gate is passed.
};

// Compares two runs row by row. With a `limit`, a row fails if it is broken, or slower by more than
// that even when both intervals and the machine's own change of speed are taken in its favour.
BaselineVerdict compare_with_baseline(const records::BenchRecord& now,
                                      const records::BenchRecord& baseline,
                                      std::optional<double> limit);

}  // namespace flatout::diagnose
