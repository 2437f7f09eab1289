#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// Adds each traced or summarised process, and what is found in them and between them.
void examine_processes(const records::Evidence& evidence, records::Explanation& explanation);

}  // namespace flatout::diagnose
