#pragma once

#include "records/finding.h"
#include "records/result.h"

// What a CPU engine's threads do for it, and to it. Each rule's results are of one model and batch.
namespace flatout::diagnose {

struct Scaling {
  records::Finding finding;
  bool is_poor = false;
};
// From results of one target that differ in their threads.
std::optional<Scaling> thread_scaling(const records::Results& results);

// `unlimited` has the engine's own number of threads, and `limited` no more than `cores`.
std::optional<records::Finding> too_many_threads(const records::Result& unlimited,
                                                 const records::Result& limited, double cores);

// Both under the same rate.
std::optional<records::Finding> spinning(const records::Result& spins,
                                         const records::Result& sleeps);

std::optional<records::Finding> idle_slowdown(const records::Result& paced,
                                              const records::Result& back_to_back);

std::optional<records::Finding> denormals(const records::Result& kept,
                                          const records::Result& flushed);

}  // namespace flatout::diagnose
