#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// What runs of one model show side by side: cliffs, thread scaling, a device against the CPU; but
// not what one of that model's files has `stored` already. Findings name their model if there are
// several.
records::Findings compare_runs(const std::vector<const records::Run*>& runs,
                               const records::StoredIds& stored);

}  // namespace flatout::diagnose
