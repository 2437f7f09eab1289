#pragma once

#include "engines/target.h"
#include "records/device_record.h"
#include "stream/backend.h"

namespace flatout::engines::native {

// Throws UsageError unless the target can exist.
void check_target(const Target& target);

// Throws Unavailable or Error.
std::shared_ptr<stream::Backend> open_backend(const Target& target, int threads);

records::Placement placement_of(const Target& target, const stream::Backend& backend, int threads);

// Runs a small image on a GPU's back end and on the CPU, and returns their difference as a share of
// the range. Throws Error if that is more than the precision explains.
double check_against_cpu(const graph::Network& network, const Target& target,
                         const std::shared_ptr<stream::Backend>& backend);

}  // namespace flatout::engines::native
