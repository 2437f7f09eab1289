#pragma once

#include "diagnose/timelines/activity.h"
#include "records/finding.h"

namespace flatout::diagnose {

// Whether the host leaves the device without work, and how. `others` is when other processes had
// it.
records::Findings examine_gaps(const Activity& activity, const Coverage& others);

// The same from a summary, as far as it can show.
std::optional<records::Finding> launches_dominate(const records::Usage& usage);

}  // namespace flatout::diagnose
