#pragma once

#include "diagnose/timelines/activity.h"
#include "records/finding.h"

namespace flatout::diagnose {

// For each of `activities`, those of other processes that used its device at the same time, in
// their order there.
using Neighbours = std::map<const Activity*, std::vector<const Activity*>>;
Neighbours neighbours_of(std::span<const Activity> activities);

std::optional<records::Finding> interference(const Activity& delayed, const Activity& cause);

}  // namespace flatout::diagnose
