#include "stream/cpu/layers/winograd_weights.h"

namespace flatout::stream::cpu {
namespace {

// Three rows `from_stride` apart to `kPoints` rows `to_stride` apart.
template <int kPoints>
void transform(const PanelRow* __restrict from, int64_t from_stride, PanelRow* __restrict to,
               int64_t to_stride) {
  constexpr bool kIsLarge = kPoints == 8;
  // Two pairs of points, and the product of each one's distances from all the others.
  constexpr float kP = kIsLarge ? 1 : kInner;
  constexpr float kQ = kIsLarge ? 2 : kOuter;
  constexpr float kAtP = kIsLarge ? -4.5F : 2 * kP * kP * (kP * kP - kQ * kQ);
  constexpr float kAtQ = kIsLarge ? 90 : 2 * kQ * kQ * (kQ * kQ - kP * kP);
  for (size_t lane = 0; lane < PanelRow().size(); ++lane) {
    const float a = from[0][lane];
    const float b = from[from_stride][lane];
    const float c = from[2 * from_stride][lane];
    to[0][lane] = kIsLarge ? a : a / (kP * kP * kQ * kQ);
    to[to_stride][lane] = (a + kP * kP * c + kP * b) / kAtP;
    to[2 * to_stride][lane] = (a + kP * kP * c - kP * b) / kAtP;
    to[3 * to_stride][lane] = (a + kQ * kQ * c + kQ * b) / kAtQ;
    to[4 * to_stride][lane] = (a + kQ * kQ * c - kQ * b) / kAtQ;
    if constexpr (kIsLarge) {
      to[5 * to_stride][lane] = (4 * a + c + 2 * b) / 180;
      to[6 * to_stride][lane] = (4 * a + c - 2 * b) / 180;
    }
    to[(kPoints - 1) * to_stride][lane] = c;
  }
}

}  // namespace

void transform_filters(const std::array<PanelRow, 9>& filters, int64_t patch,
                       std::array<PanelRow, kMostPositions>& positions) {
  // NOLINTNEXTLINE(*-member-init): all that is read is written below.
  std::array<PanelRow, size_t{kLargestPatch} * 3> half;
  const auto along = patch == 8 ? transform<8> : transform<6>;
  for (size_t column = 0; column < 3; ++column) along(&filters[column], 3, &half[column], 3);
  for (int64_t row = 0; row < patch; ++row) along(&half[row * 3], 1, &positions[row * patch], 1);
}

}  // namespace flatout::stream::cpu
