// Kernels that gather a few pixels into each result. Part of kernels.cpp.

// Folds the taps into `start` with `step`, for several pixels at once to hide the latency.
template <int kPixels, class Step, class End>
HWY_INLINE void fold_taps(std::span<const Tap> taps, int64_t stride, Vec start, Step step, End end,
                          float* out, int64_t first, int64_t count) {
  for (; first + kPixels <= count; first += kPixels) {
    std::array<Vec, kPixels> folded{};
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) folded[p] = start;
    for (const Tap& tap : taps) {
      const float* pixels = tap.pixels + first * stride;
      FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) {
        folded[p] = step(folded[p], load(pixels + p * stride), tap);
      }
    }
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) {
      store(end(folded[p]), out + (first + p) * kLanes);
    }
  }
  if constexpr (kPixels > 1) fold_taps<1>(taps, stride, start, step, end, out, first, count);
}

void weighted_sum(std::span<const Tap> taps, int64_t stride, const float* bias, const float* slope,
                  float* out, int64_t count) {
  fold_taps<8>(
      taps, stride, load(bias),
      [](Vec sum, Vec x, const Tap& tap) HWY_ATTR { return hn::MulAdd(x, load(tap.weight), sum); },
      [slope](Vec sum) HWY_ATTR { return leak(sum, load(slope)); }, out, 0, count);
}

void maximum(std::span<const Tap> taps, int64_t stride, float* out, int64_t count) {
  fold_taps<4>(
      taps, stride, splat(-INFINITY),
      [](Vec most, Vec x, const Tap&) HWY_ATTR { return hn::Max(most, x); },
      [](Vec most) HWY_ATTR { return most; }, out, 0, count);
}

template <int kTaps>
void interpolate_with(const Interpolation& from, float* out, int64_t count) {
  const std::array<const float*, 4> rows = from.rows;
  for (int64_t x = 0; x < count; ++x) {
    Vec sum = splat(0);
    FLATOUT_UNROLL for (int j = 0; j < kTaps; ++j) {
      const int32_t offset = from.offsets[x * kTaps + j];
      Vec column = splat(0);
      FLATOUT_UNROLL for (int i = 0; i < kTaps; ++i) {
        column = hn::MulAdd(splat(from.row_weights[i]), load(rows[i] + offset), column);
      }
      sum = hn::MulAdd(splat(from.weights[x * kTaps + j]), column, sum);
    }
    store(sum, out + x * kLanes);
  }
}

void interpolate(const Interpolation& from, float* out, int64_t count) {
  if (from.taps == 2) return interpolate_with<2>(from, out, count);
  if (from.taps == 4) return interpolate_with<4>(from, out, count);
  const float* row = from.rows[0];
  const int32_t* offsets = from.offsets;
  const Vec fill = splat(from.fill);
  for (int64_t x = 0; x < count; ++x) {
    store(row == nullptr || offsets[x] < 0 ? fill : load(row + offsets[x]), out + x * kLanes);
  }
}

void copy(const float* from, int64_t from_stride, float* out, int64_t out_stride, int64_t count) {
  for (int64_t x = 0; x < count; ++x) store(load(from + x * from_stride), out + x * out_stride);
}

void pick_lanes(const float* from, int64_t from_stride, const int32_t* picks, bool merge,
                float* out, int64_t out_stride, int64_t count) {
  const hn::RebindToSigned<Tag> integers;
  const auto wanted = hn::LoadU(integers, picks);
  const auto unpicked = hn::RebindMask(Tag(), wanted < hn::Zero(integers));
  const auto indices = hn::IndicesFromVec(Tag(), hn::Max(wanted, hn::Zero(integers)));
  for (int64_t x = 0; x < count; ++x, from += from_stride, out += out_stride) {
    const Vec picked = hn::TableLookupLanes(load(from), indices);
    store(merge ? hn::IfThenElse(unpicked, load(out), picked) : picked, out);
  }
}
