#pragma once

#include "diagnose/timelines/coverage.h"
#include "records/finding.h"
#include "records/usage.h"

// Why the host's copies, and its other blocking calls, take as long as they do.
namespace flatout::diagnose {

// Also fills in the calls of `usage`, which has the rest. `others` is when other processes had
// its device.
records::Findings examine_calls(const records::Timeline& timeline, const Coverage& others,
                                records::Usage& usage);

// From sums alone, which can only bound the waiting.
records::Findings examine_summary(const records::Usage& usage);

}  // namespace flatout::diagnose
