#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// Compares two machines, or two runs, on the time that the device itself spent; or on whole calls,
// for runs that tell only those.
records::Findings compare_sides(const records::Explanation& own, const records::Explanation& other);

}  // namespace flatout::diagnose
