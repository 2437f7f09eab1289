#pragma once

#include "records/finding.h"
#include "records/result.h"

// What sharing a machine does to a workload. Each result has a role.
namespace flatout::diagnose {

// A tail within this factor of its own alone counts as undisturbed.
inline constexpr double kHarmlessDelay = 1.2;

// By its tail if it has a rate, and else by its throughput.
std::optional<records::Finding> slowed_by(const std::string& cause, const records::Result& alone,
                                          const records::Result& beside);

// Nothing if the deadline is safe as things are. `advised` may be null.
std::optional<records::Finding> deadline_verdict(const records::Result& alone,
                                                 const records::Result& together,
                                                 const records::Result* advised,
                                                 const std::string& advice);

// What the remedies for two workloads on one accelerator can give at most.
records::Finding shared_accelerator(const records::Result& urgent, const records::Result& other);

// Whether a workload misses its deadline with the machine to itself.
bool is_hopeless(const records::Result& alone);

}  // namespace flatout::diagnose
