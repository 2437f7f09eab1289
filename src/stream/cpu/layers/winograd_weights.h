#pragma once

#include "stream/cpu/kernels/kernels.h"

namespace flatout::stream::cpu {

// One input channel's weights for each lane of a panel.
using PanelRow = std::array<float, static_cast<size_t>(kMaxPanel) * kMaxLanes>;

// Takes 3x3 filters, row by row, to the positions of a patch of kernels/winograd.inc.
void transform_filters(const std::array<PanelRow, 9>& filters, int64_t patch,
                       std::array<PanelRow, kMostPositions>& positions);

}  // namespace flatout::stream::cpu
