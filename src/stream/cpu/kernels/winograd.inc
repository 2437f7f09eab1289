// The transforms of Winograd F(4, 3), at the points 0, kInner, -kInner, kOuter, -kOuter and
// infinity, and of F(6, 3), at 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. Part of kernels.cpp. The
// matching transforms of the weights are in layers/winograd_weights.cpp.

template <size_t kCount>
using Line = std::array<Vec, kCount>;

HWY_INLINE Line<6> evaluate(const Line<6>& d) {
  const Vec inner_squared = splat(kInner * kInner);
  const Vec outer_squared = splat(kOuter * kOuter);
  const Vec even_inner = hn::NegMulAdd(outer_squared, d[2], d[4]);
  const Vec odd_inner = hn::NegMulAdd(outer_squared, d[1], d[3]);
  const Vec even_outer = hn::NegMulAdd(inner_squared, d[2], d[4]);
  const Vec odd_outer = hn::NegMulAdd(inner_squared, d[1], d[3]);
  return {hn::NegMulAdd(inner_squared, hn::NegMulAdd(outer_squared, d[0], d[2]), even_inner),
          hn::MulAdd(splat(kInner), odd_inner, even_inner),
          hn::NegMulAdd(splat(kInner), odd_inner, even_inner),
          hn::MulAdd(splat(kOuter), odd_outer, even_outer),
          hn::NegMulAdd(splat(kOuter), odd_outer, even_outer),
          hn::NegMulAdd(inner_squared, odd_inner, hn::NegMulAdd(outer_squared, d[3], d[5]))};
}

// From differences, which the adders make beside the multipliers, and which are exact on a flat
// patch.
HWY_INLINE Line<8> evaluate(const Line<8>& d) {
  const Vec even_low = d[2] - d[4];
  const Vec even_high = d[6] - d[4];
  const Vec odd_low = d[1] - d[3];
  const Vec odd_high = d[5] - d[3];
  const Vec even_at_1 = hn::NegMulAdd(splat(4.25F), d[4], d[2] + d[6]);
  const Vec odd_at_1 = hn::NegMulAdd(splat(4.25F), d[3], d[1] + d[5]);
  const Vec even_at_2 = hn::MulAdd(splat(0.25F), even_low, even_high);
  const Vec odd_at_2 = hn::MulAdd(splat(0.25F), odd_low, odd_high);
  const Vec even_at_half = hn::MulAdd(splat(4), even_low, even_high);
  const Vec odd_at_half = hn::MulAdd(splat(0.25F), odd_high, odd_low);
  return {hn::NegMulAdd(splat(5.25F), even_low, d[0] - d[6]),
          even_at_1 + odd_at_1,
          even_at_1 - odd_at_1,
          hn::MulAdd(splat(2), odd_at_2, even_at_2),
          hn::NegMulAdd(splat(2), odd_at_2, even_at_2),
          hn::MulAdd(splat(2), odd_at_half, even_at_half),
          hn::NegMulAdd(splat(2), odd_at_half, even_at_half),
          hn::NegMulAdd(splat(5.25F), odd_high, d[7] - d[1])};
}

// The same for the six values a, b, b, c, c, d.
HWY_INLINE Line<6> evaluate(const Line<4>& values) {
  const auto [a, b, c, d] = values;
  return evaluate(Line<6>{a, b, b, c, c, d});
}

// And for the eight values a, b, b, c, c, d, d, e.
HWY_INLINE Line<8> evaluate(const Line<5>& values) {
  const auto [a, b, c, d, e] = values;
  const Vec low = b - c;
  const Vec high = d - c;
  const Vec at_2 = hn::MulAdd(splat(0.25F), low, high);
  const Vec at_half = hn::MulAdd(splat(0.25F), high, low);
  const Vec at_1 = hn::NegMulAdd(splat(4.25F), c, b + d);
  return {hn::NegMulAdd(splat(5.25F), low, a - d),
          at_1 + at_1,
          splat(0),
          splat(3) * at_2,
          hn::Neg(at_2),
          splat(6) * at_half,
          at_half + at_half,
          hn::NegMulAdd(splat(5.25F), high, e - b)};
}

HWY_INLINE Line<4> interpolate_products(const Line<6>& m) {
  const Vec even_inner = m[1] + m[2];
  const Vec odd_inner = splat(kInner) * (m[1] - m[2]);
  const Vec even_outer = m[3] + m[4];
  const Vec odd_outer = m[3] - m[4];
  const Vec inner_squared = splat(kInner * kInner);
  return {m[0] + even_inner + even_outer, hn::MulAdd(splat(kOuter), odd_outer, odd_inner),
          hn::MulAdd(splat(kOuter * kOuter), even_outer, inner_squared * even_inner),
          hn::MulAdd(splat(kOuter * kOuter * kOuter), odd_outer,
                     hn::MulAdd(inner_squared, odd_inner, m[5]))};
}

HWY_INLINE Line<6> interpolate_products(const Line<8>& m) {
  const Vec even_at_1 = m[1] + m[2];
  const Vec odd_at_1 = m[1] - m[2];
  const Vec even_at_2 = m[3] + m[4];
  const Vec odd_at_2 = m[3] - m[4];
  const Vec even_at_half = m[5] + m[6];
  const Vec odd_at_half = m[5] - m[6];
  const auto even = [&](float at_2, float at_half) HWY_ATTR {
    return hn::MulAdd(splat(at_2), even_at_2, hn::MulAdd(splat(at_half), even_at_half, even_at_1));
  };
  const auto odd = [&](float at_2, float at_half) HWY_ATTR {
    return hn::MulAdd(splat(at_2), odd_at_2, hn::MulAdd(splat(at_half), odd_at_half, odd_at_1));
  };
  return {hn::MulAdd(splat(32), even_at_half, m[0] + even_at_1 + even_at_2),
          odd(2, 16),
          even(4, 8),
          odd(8, 4),
          even(16, 2),
          hn::MulAdd(splat(32), odd_at_2, m[7] + odd_at_1 + odd_at_half)};
}

// Each transform goes one way through this many tiles, and then the other. What lies between stays
// in L1, and only one row of positions is walked at a time.
constexpr int64_t kTilesAtOnce = 6;

template <size_t kCount>
HWY_INLINE Line<kCount> load_line(const float* from, int64_t stride) {
  Line<kCount> line{};
  FLATOUT_UNROLL for (size_t i = 0; i < kCount; ++i) line[i] = load(from + i * stride);
  return line;
}

template <size_t kCount>
HWY_INLINE void store_line(const Line<kCount>& line, float* to, int64_t stride) {
  FLATOUT_UNROLL for (size_t i = 0; i < kCount; ++i) store(line[i], to + i * stride);
}

template <size_t kCount>
HWY_INLINE Vec all_bits(const Line<kCount>& line) {
  Vec bits = line[0];
  FLATOUT_UNROLL for (size_t i = 1; i < kCount; ++i) bits = hn::Or(bits, line[i]);
  return bits;
}

// Down each column, then along each row. Neighbouring patches share two columns.
template <int kTile, int kFactor>
void transform_patches(const TileRun& run) {
  constexpr int kStep = kTile / kFactor;
  constexpr int kSide = kStep + 2;
  constexpr int kPoints = kTile + 2;
  constexpr int64_t kRow = (kTilesAtOnce * kStep + 3) * kLanes;
  // NOLINTNEXTLINE(*-member-init): all that is read is written first.
  HWY_ALIGN std::array<float, (kPoints + 1) * kRow> half;
  const auto rows = run.rows;
  const int64_t stride = run.position_stride;
  for (int64_t first = 0; first < run.tiles; first += kTilesAtOnce) {
    const int64_t tiles = std::min(kTilesAtOnce, run.tiles - first);
    for (int64_t x = 0; x < (tiles * kStep + 2) * kLanes; x += kLanes) {
      Line<kSide> pixels{};
      FLATOUT_UNROLL for (int i = 0; i < kSide; ++i) pixels[i] =
          load(rows[i] + first * kStep * kLanes + x);
      store_line(evaluate(pixels), &half[x], kRow);
      store(all_bits(pixels), &half[kPoints * kRow + x]);
    }
    float* out = run.transformed + first * kLanes;
    for (int i = 0; i < kPoints; ++i, out += kPoints * stride) {
      if (kFactor == 2 && is_zero_when_doubled(kTile, i)) continue;
      for (int64_t tile = 0; tile < tiles; ++tile) {
        const auto row =
            evaluate(load_line<kSide>(&half[i * kRow + tile * kStep * kLanes], kLanes));
        FLATOUT_UNROLL for (int j = 0; j < kPoints; ++j) {
          if (kFactor == 1 || !is_zero_when_doubled(kTile, j))
            store(row[j], out + j * stride + tile * kLanes);
        }
      }
    }
    for (int64_t tile = 0; tile < tiles; ++tile) {
      store(all_bits(load_line<kSide>(&half[kPoints * kRow + tile * kStep * kLanes], kLanes)),
            out + tile * kLanes);
    }
  }
}

// Along each row, then down each column.
template <int kTile>
void transform_products(const TileRun& run, int64_t out_stride, const float* bias,
                        const float* slope) {
  constexpr int kPoints = kTile + 2;
  constexpr int64_t kRow = (kTilesAtOnce * kTile + 1) * kLanes;
  // NOLINTNEXTLINE(*-member-init): all that is read is written first.
  HWY_ALIGN std::array<float, kPoints * kRow> half;
  const auto rows = run.rows;
  const int64_t stride = run.position_stride;
  for (int64_t first = 0; first < run.tiles; first += kTilesAtOnce) {
    const int64_t tiles = std::min(kTilesAtOnce, run.tiles - first);
    const float* from = run.transformed + first * kLanes;
    for (int i = 0; i < kPoints; ++i, from += kPoints * stride) {
      // A large tile's product at (1, 1) goes into every output once, so it can carry the bias.
      const Vec carried = i == 1 ? load(bias) : splat(0);
      for (int64_t tile = 0; tile < tiles; ++tile) {
        auto products = load_line<kPoints>(from + tile * kLanes, stride);
        if (kTile == 6) products[1] += carried;
        store_line(interpolate_products(products), &half[i * kRow + tile * kTile * kLanes], kLanes);
      }
    }
    const Vec below_zero = load(slope);
    const Vec offset = load(bias);
    for (int64_t x = 0; x < tiles * kTile; ++x) {
      const auto column = interpolate_products(load_line<kPoints>(&half[x * kLanes], kRow));
      FLATOUT_UNROLL for (int i = 0; i < kTile; ++i) {
        store(leak(kTile == 6 ? column[i] : column[i] + offset, below_zero),
              rows[i] + (first * kTile + x) * out_stride);
      }
    }
  }
}

template <int kTile>
Winograd winograd() {
  return {kTile, transform_patches<kTile, 1>, transform_patches<kTile, 2>,
          transform_products<kTile>};
}
