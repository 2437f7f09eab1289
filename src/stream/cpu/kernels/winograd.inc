// The transforms of Winograd F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity. Part of
// kernels.cpp. The matching transform of the weights is in layers/winograd_weights.cpp.

using Six = std::array<Vec, kPatch>;
using Four = std::array<Vec, kTile>;

HWY_INLINE Six evaluate(Vec d0, Vec d1, Vec d2, Vec d3, Vec d4, Vec d5) {
  const Vec even_at_1 = hn::NegMulAdd(splat(4), d2, d4);
  const Vec odd_at_1 = hn::NegMulAdd(splat(4), d1, d3);
  const Vec even_at_2 = d4 - d2;
  const Vec odd_at_2 = d3 - d1;
  return {hn::MulAdd(splat(4), d0 - d2, even_at_2),
          even_at_1 + odd_at_1,
          even_at_1 - odd_at_1,
          hn::MulAdd(splat(2), odd_at_2, even_at_2),
          hn::NegMulAdd(splat(2), odd_at_2, even_at_2),
          hn::NegMulAdd(splat(4), odd_at_2, d5 - d3)};
}

// The same for the six values a, b, b, c, c, d.
HWY_INLINE Six evaluate_doubled(Vec a, Vec b, Vec c, Vec d) {
  const Vec rise = c - b;
  return {hn::MulAdd(splat(4), a - b, rise),
          hn::NegMulAdd(splat(8), b, c + c),
          splat(0),
          splat(3) * rise,
          b - c,
          hn::NegMulAdd(splat(4), rise, d - c)};
}

HWY_INLINE Four interpolate_products(Vec m0, Vec m1, Vec m2, Vec m3, Vec m4, Vec m5) {
  const Vec even_at_1 = m1 + m2;
  const Vec odd_at_1 = m1 - m2;
  const Vec even_at_2 = m3 + m4;
  const Vec odd_at_2 = m3 - m4;
  return {m0 + even_at_1 + even_at_2, hn::MulAdd(splat(2), odd_at_2, odd_at_1),
          hn::MulAdd(splat(4), even_at_2, even_at_1),
          hn::MulAdd(splat(8), odd_at_2, odd_at_1 + m5)};
}

// Down each column, then along each row. Neighbouring patches share two columns.
template <bool kDoubled>
HWY_INLINE void transform_patches(const TileRun& run) {
  constexpr int kColumns = kDoubled ? 4 : kPatch;
  const std::array<float*, kPatch> rows = run.rows;
  const int64_t stride = run.position_stride;
  std::array<Six, kColumns> columns{};
  for (int64_t tile = 0, x = 0; tile < run.tiles; ++tile) {
    if (tile > 0) {
      columns[0] = columns[kColumns - 2];
      columns[1] = columns[kColumns - 1];
    }
    FLATOUT_UNROLL for (int j = 0; j < kColumns; ++j) {
      if (j < 2 && tile > 0) continue;
      FLATOUT_UNROLL for (int i = 0; i < kColumns; ++i) {
        __builtin_prefetch(rows[i] + x + 8 * kLanes);
      }
      if constexpr (kDoubled) {
        columns[j] = evaluate_doubled(load(rows[0] + x), load(rows[1] + x), load(rows[2] + x),
                                      load(rows[3] + x));
      } else {
        columns[j] = evaluate(load(rows[0] + x), load(rows[1] + x), load(rows[2] + x),
                              load(rows[3] + x), load(rows[4] + x), load(rows[5] + x));
      }
      x += kLanes;
    }
    float* out = run.transformed + tile * kLanes;
    FLATOUT_UNROLL for (int i = 0; i < kPatch; ++i) {
      Six row{};
      if constexpr (kDoubled) {
        row = evaluate_doubled(columns[0][i], columns[1][i], columns[2][i], columns[3][i]);
      } else {
        row = evaluate(columns[0][i], columns[1][i], columns[2][i], columns[3][i], columns[4][i],
                       columns[5][i]);
      }
      FLATOUT_UNROLL for (int j = 0; j < kPatch; ++j) {
        if (!kDoubled || (i != kZeroWhenDoubled && j != kZeroWhenDoubled)) store(row[j], out);
        out += stride;
      }
    }
  }
}

void to_winograd(const TileRun& run) { transform_patches<false>(run); }
void doubled_to_winograd(const TileRun& run) { transform_patches<true>(run); }

void from_winograd(const TileRun& run, int64_t out_stride, const float* bias, const float* slope) {
  const std::array<float*, kPatch> rows = run.rows;
  const int64_t stride = run.position_stride;
  for (int64_t tile = 0; tile < run.tiles; ++tile) {
    const float* m = run.transformed + tile * kLanes;
    std::array<Four, kPatch> across{};
    FLATOUT_UNROLL for (int i = 0; i < kPatch; ++i, m += kPatch * stride) {
      // The product at point (1, 1) goes into every output once, so it can carry the bias.
      const Vec second = i == 1 ? load(m + stride) + load(bias) : load(m + stride);
      across[i] = interpolate_products(load(m), second, load(m + 2 * stride), load(m + 3 * stride),
                                       load(m + 4 * stride), load(m + 5 * stride));
    }
    const Vec below_zero = load(slope);
    FLATOUT_UNROLL for (int j = 0; j < kTile; ++j) {
      const Four column = interpolate_products(across[0][j], across[1][j], across[2][j],
                                               across[3][j], across[4][j], across[5][j]);
      const int64_t x = (tile * kTile + j) * out_stride;
      FLATOUT_UNROLL for (int i = 0; i < kTile; ++i) {
        store(leak(column[i], below_zero), rows[i] + x);
      }
    }
  }
}
