#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// What one run of a vendor's tool says of itself.
records::Findings examine(const records::Run& run);

}  // namespace flatout::diagnose
