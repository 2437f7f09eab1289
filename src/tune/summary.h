#pragma once

#include "records/tune_record.h"
#include "tune/search.h"

namespace flatout::tune {

// Fills in the results, the unmet limits, the gains and the frontier, from what the search has
// measured so far.
void summarise(const Search& search, const Trials& trials, const Demands& demands,
               records::TuneRecord& record);

}  // namespace flatout::tune
