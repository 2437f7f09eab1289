#pragma once

#include "diagnose/timelines/activity.h"
#include "records/finding.h"

namespace flatout::diagnose {

// Whether two processes used one device at one time.
bool share_a_device(const Activity& first, const Activity& second);

std::optional<records::Finding> interference(const Activity& delayed, const Activity& cause);

}  // namespace flatout::diagnose
