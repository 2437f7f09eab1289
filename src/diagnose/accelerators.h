#pragma once

#include "records/finding.h"
#include "records/result.h"

// Why a device, or a narrower model, is no faster. Each rule's results are of one network.
namespace flatout::diagnose {

// A call's time as a fixed part and a part for each item.
struct CallCost {
  double fixed_seconds = 0;
  double item_seconds = 0;
};
// From the least and the greatest batch among one target's results; nothing if there is only one.
std::optional<CallCost> call_cost(const records::Results& results);

// Each side's results may differ in their batch, and the CPU's in their threads.
std::optional<records::Finding> slower_than_cpu(const records::Results& accelerator,
                                                const records::Results& cpu);

// For a measured `device` that beats the CPU, but takes over a second longer to start.
std::optional<records::Finding> faster_than_cpu(const records::Result& device,
                                                const records::Results& cpu);

// From one target's results at several batches.
std::optional<records::Finding> fixed_cost(const records::Results& results);

std::optional<records::Finding> slow_copies(const records::Result& result);
std::optional<records::Finding> slow_start(const records::Result& result);

// `variant` is the same network as `original` in a narrower type, on the same target.
std::optional<records::Finding> variant_slower(const records::Result& variant,
                                               const records::Result& original,
                                               std::string_view precision);

}  // namespace flatout::diagnose
