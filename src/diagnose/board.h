#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// What a board's loads, clocks and memory show over time.
records::Findings examine(const records::BoardLog& log);

}  // namespace flatout::diagnose
