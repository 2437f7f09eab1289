#pragma once

#include "records/device_record.h"
#include "records/layer_record.h"

namespace flatout::records {

// That of a call's convolutions and matrix products, such as "fp32", or "int8+fp32" if a fifth of
// them are in another. Without any of those, that of its floats. Empty if no layer tells.
std::string main_precision(const Layers& layers);

// Counts the runs of layers on `device`, and names those that ran elsewhere. Copies and arithmetic
// on shapes, which engines keep on the host by choice, are neither.
void count_fallback(const Layers& layers, std::string_view device, Placement& placement);

// The last call's layers, each with its median time over the calls that have as many.
Layers median_layers(const std::vector<Layers>& calls);

}  // namespace flatout::records
