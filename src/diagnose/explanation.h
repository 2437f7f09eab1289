#pragma once

#include "records/evidence.h"

namespace flatout::diagnose {

// Applies every rule that the evidence allows.
records::Explanation explain(records::Evidence evidence);

}  // namespace flatout::diagnose
