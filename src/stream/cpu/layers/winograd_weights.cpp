#include "stream/cpu/layers/winograd_weights.h"

namespace flatout::stream::cpu {
namespace {

// Three rows `from_stride` apart to six rows `to_stride` apart.
void transform(const PanelRow* __restrict from, int64_t from_stride, PanelRow* __restrict to,
               int64_t to_stride) {
  for (size_t lane = 0; lane < PanelRow().size(); ++lane) {
    const float a = from[0][lane];
    const float b = from[from_stride][lane];
    const float c = from[2 * from_stride][lane];
    to[0][lane] = a / 4;
    to[to_stride][lane] = (a + c + b) / -6;
    to[2 * to_stride][lane] = (a + c - b) / -6;
    to[3 * to_stride][lane] = (a + 4 * c + 2 * b) / 24;
    to[4 * to_stride][lane] = (a + 4 * c - 2 * b) / 24;
    to[5 * to_stride][lane] = c;
  }
}

}  // namespace

void transform_filters(const std::array<PanelRow, 9>& filters,
                       std::array<PanelRow, kPositions>& positions) {
  std::array<PanelRow, size_t{kPatch} * 3> half;  // NOLINT(*-member-init): all is written below.
  for (size_t column = 0; column < 3; ++column) transform(&filters[column], 3, &half[column], 3);
  for (size_t row = 0; row < kPatch; ++row) {
    transform(&half[row * 3], 1, &positions[row * kPatch], 1);
  }
}

}  // namespace flatout::stream::cpu
