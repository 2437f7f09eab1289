#pragma once

#include "records/evidence.h"

namespace flatout::evidence {

// Makes one run of a log and the reports that it says it wrote, and of one tool's reports in one
// folder that start with the same name, such as net.times.json and net.profile.json.
void join_companions(std::vector<records::Run>& runs);

}  // namespace flatout::evidence
