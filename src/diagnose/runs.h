#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// What one run of a vendor's tool says of itself.
records::Findings examine(const records::Run& run);

// What runs of one model show side by side: cliffs, thread scaling, a device against the CPU.
// Findings name their model if there are several.
records::Findings compare_runs(const std::vector<const records::Run*>& runs);

// Runs with the same key are of the same network and input size.
std::string model_key(const records::Run& run);

}  // namespace flatout::diagnose
