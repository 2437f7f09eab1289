// Kernels that gather a few pixels into each result. Part of kernels.cpp.

// Folds the taps into `start` with `step`, for several pixels at once to hide the latency.
template <int kPixels, class Step, class End>
HWY_INLINE void fold_taps(const Windows& windows, Vec start, Step step, End end) {
  const auto [taps, offset, stride, out, count] = windows;
  if constexpr (kPixels > 1) {
    if (count < kPixels) return fold_taps<1>(windows, start, step, end);
  }
  for (int64_t next = 0; next < count; next += kPixels) {
    // The last pixels make some of those before them again.
    const int64_t first = std::min(next, count - kPixels);
    std::array<Vec, kPixels> folded{};
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) folded[p] = start;
    for (const Tap& tap : taps) {
      const float* pixels = tap.pixels + offset + first * stride;
      FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) {
        folded[p] = step(folded[p], load(pixels + p * stride), tap);
      }
    }
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) {
      store(end(folded[p]), out + (first + p) * kLanes);
    }
  }
}

// Whether the taps are three rows of three neighbours, with their weights in order.
bool is_three_by_three(std::span<const Tap> taps) {
  return taps.size() == 9 && taps[8].weight == 8 * kLanes &&
         std::ranges::all_of(std::array{0, 3, 6}, [&](int i) {
           return taps[i + 1].pixels == taps[i].pixels + kLanes &&
                  taps[i + 2].pixels == taps[i].pixels + 2 * kLanes;
         });
}

// Loads each input once, for all the sums that take it.
template <int kStride, class End>
HWY_INLINE void sum_three_by_three(const Windows& windows, const float* weights, Vec start,
                                   End end) {
  constexpr int kPixels = 8;
  const auto [taps, offset, stride, out, count] = windows;
  for (int64_t next = 0; next < count; next += kPixels) {
    const int64_t first = std::min(next, count - kPixels);
    std::array<Vec, kPixels> sums{};
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = start;
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < 9; i += 3) {
      const float* pixels = in_one_register(taps[i].pixels + offset + first * kStride * kLanes);
      std::array<Vec, 3> row{};
      FLATOUT_UNROLL for (int j = 0; j < 3; ++j) row[j] = load(weights + (i + j) * kLanes);
      _Pragma("GCC unroll 17") for (int x = 0; x < (kPixels - 1) * kStride + 3; ++x) {
        const Vec input = load_once(pixels + x * kLanes);
        FLATOUT_UNROLL for (int j = 0; j < 3; ++j) {
          const int p = (x - j) / kStride;
          if (x >= j && (x - j) % kStride == 0 && p < kPixels)
            sums[p] = hn::MulAdd(input, row[j], sums[p]);
        }
      }
    }
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p)
        store(end(sums[p]), out + (first + p) * kLanes);
  }
}

void weighted_sum(const Windows& windows, const float* weights, const Activation& activation) {
  const Vec bias = load(activation.bias);
  const Vec slope = load(activation.slope);
  const Vec ceiling = activation.ceiling == nullptr ? splat(INFINITY) : load(activation.ceiling);
  // Unlike Min on some processors, this keeps a NaN.
  const auto end = [=](Vec sum) HWY_ATTR {
    const Vec leaked = leak(sum, slope);
    return hn::IfThenElse(leaked > ceiling, ceiling, leaked);
  };
  if (windows.count >= 8 && is_three_by_three(windows.taps)) {
    if (windows.stride == kLanes) return sum_three_by_three<1>(windows, weights, bias, end);
    if (windows.stride == 2 * kLanes) return sum_three_by_three<2>(windows, weights, bias, end);
  }
  fold_taps<8>(
      windows, bias,
      [=](Vec sum, Vec x, const Tap& tap)
          HWY_ATTR { return hn::MulAdd(x, load(weights + tap.weight), sum); },
      end);
}

void maximum(const Windows& windows) {
  fold_taps<4>(
      windows, splat(-INFINITY),
      [](Vec most, Vec x, const Tap&) HWY_ATTR { return hn::Max(most, x); },
      [](Vec most) HWY_ATTR { return most; });
}

template <int kTaps>
void interpolate_with(const Interpolation from, float* out, int64_t count) {
  for (int64_t x = 0; x < count; ++x) {
    Vec sum = splat(0);
    FLATOUT_UNROLL for (int j = 0; j < kTaps; ++j) {
      const int64_t offset = from.offsets[x * kTaps + j] - from.origin;
      Vec column = splat(0);
      FLATOUT_UNROLL for (int i = 0; i < kTaps; ++i) {
        column = hn::MulAdd(splat(from.row_weights[i]), load(from.rows[i] + offset), column);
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
    store(row == nullptr || offsets[x] < 0 ? fill : load(row + (offsets[x] - from.origin)),
          out + x * kLanes);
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
