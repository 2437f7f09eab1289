#pragma once

#include "records/device_record.h"
#include "records/layer_record.h"

namespace flatout::engines {

// That of a call's convolutions and matrix products, such as "fp32", or "int8+fp32" if a fifth of
// them are in another. Without any of those, that of its floats. Empty if no layer tells.
std::string main_precision(const records::Layers& layers);

// Counts the runs of layers on `device`, and names those that ran elsewhere. Copies and arithmetic
// on shapes, which engines keep on the host by choice, are neither.
void count_fallback(const records::Layers& layers, std::string_view device,
                    records::Placement& placement);

}  // namespace flatout::engines
