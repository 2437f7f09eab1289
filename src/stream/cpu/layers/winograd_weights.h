#pragma once

#include "stream/cpu/kernels/kernels.h"

namespace flatout::stream::cpu {

// One input channel's weights for each lane of a panel.
using PanelRow = std::array<float, static_cast<size_t>(kMaxPanel) * kMaxLanes>;

// Takes 3x3 filters, row by row, to the 36 positions of kernels/winograd.inc.
void transform_filters(const std::array<PanelRow, 9>& filters,
                       std::array<PanelRow, kPositions>& positions);

}  // namespace flatout::stream::cpu
