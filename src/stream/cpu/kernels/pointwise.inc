// Kernels that work on each pixel alone. Part of kernels.cpp.

// Highway's Exp is defined up to 104 only, and infinite from 89.
HWY_INLINE Vec exponential(Vec x) {
  return hn::Exp(Tag(), hn::IfThenElse(x > splat(100), splat(100), x));
}

// Highway's Log is defined for positive, finite numbers only.
HWY_INLINE Vec logarithm(Vec x) {
  const Vec otherwise = hn::IfThenElse(x == splat(0), splat(-INFINITY), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(x > splat(0), x < splat(INFINITY)), hn::Log(Tag(), x), otherwise);
}

// Abramowitz and Stegun, formula 7.1.26: within 1.5e-7.
HWY_INLINE Vec error_function(Vec x) {
  const Vec t = splat(1) / hn::MulAdd(splat(0.3275911F), hn::Abs(x), splat(1));
  Vec series = splat(0);
  for (const float term :
       {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = (series + splat(term)) * t;
  }
  return hn::CopySign(hn::NegMulAdd(series, exponential(hn::Neg(x * x)), splat(1)), x);
}

template <graph::Function kFunction>
HWY_INLINE Vec compute(Vec x, Vec y) {
  using enum graph::Function;
  switch (kFunction) {
    case kAbs:
      return hn::Abs(x);
    case kSqrt:
      return hn::Sqrt(x);
    case kExp:
      return exponential(x);
    case kLog:
      return logarithm(x);
    case kSigmoid:
      return splat(1) / (splat(1) + exponential(hn::Neg(x)));
    case kTanh:
      return hn::Tanh(Tag(), x);
    case kSoftplus:
      return hn::Max(x, splat(0)) + hn::Log1p(Tag(), exponential(hn::Neg(hn::Abs(x))));
    case kErf:
      return error_function(x);
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kSubtractFrom:
      return y - x;
    case kMultiply:
      return x * y;
    case kDivide:
      return x / y;
    case kDivideInto:
      return y / x;
    case kMin:
      return hn::Min(y, x);
    case kMax:
      return hn::Max(y, x);
    case kPRelu:
      return leak(x, y);
    case kElu:
      return hn::IfThenElse(x < splat(0), y * hn::Expm1(Tag(), hn::Clamp(x, splat(-80), splat(0))),
                            x);
  }
  return x;
}

template <size_t kIndex>
void apply_one(float* pixels, const float* operand, int64_t operand_stride, int64_t count) {
  for (int64_t x = 0; x < count; ++x, pixels += kLanes, operand += operand_stride) {
    store(compute<static_cast<graph::Function>(kIndex)>(load(pixels), load(operand)), pixels);
  }
}

template <size_t... kIndices>
constexpr auto every_function(std::index_sequence<kIndices...> /*functions*/) {
  return std::array{apply_one<kIndices>...};
}

void apply(graph::Function function, float* pixels, const float* operand, int64_t operand_stride,
           int64_t count) {
  static constexpr auto kAll = every_function(std::make_index_sequence<graph::kFunctionCount>());
  kAll[static_cast<size_t>(function)](pixels, operand, operand_stride, count);
}

void normalise(float epsilon, const float* from, int64_t from_stride, int64_t channels, float* out,
               int64_t out_stride, int64_t count) {
  const int64_t last = ceil_div(channels, kLanes) - 1;
  const auto in_last_plane = hn::FirstN(Tag(), channels - last * kLanes);
  const Vec total = splat(static_cast<float>(channels));
  for (int64_t x = 0; x < count; ++x, from += kLanes, out += kLanes) {
    Vec sum = hn::IfThenElseZero(in_last_plane, load(from + last * from_stride));
    for (int64_t plane = 0; plane < last; ++plane) sum += load(from + plane * from_stride);
    const Vec mean = hn::SumOfLanes(Tag(), sum) / total;
    const Vec rest = hn::IfThenElseZero(in_last_plane, load(from + last * from_stride) - mean);
    Vec squares = rest * rest;
    for (int64_t plane = 0; plane < last; ++plane) {
      const Vec centred = load(from + plane * from_stride) - mean;
      squares = hn::MulAdd(centred, centred, squares);
    }
    const Vec gain = splat(1) / hn::Sqrt(hn::SumOfLanes(Tag(), squares) / total + splat(epsilon));
    for (int64_t plane = 0; plane <= last; ++plane)
      store((load(from + plane * from_stride) - mean) * gain, out + plane * out_stride);
  }
}

void find_greatest(const float* from, int64_t from_stride, int64_t channels, float* out,
                   int64_t count) {
  for (int64_t x = 0; x < count; ++x, from += kLanes, out += kLanes) {
    float most = from[0];
    int64_t position = 0;
    for (int64_t c = 1; c < channels; ++c) {
      const float value = from[c / kLanes * from_stride + c % kLanes];
      position = value > most ? c : position;
      most = std::max(most, value);
    }
    store(splat(static_cast<float>(position)), out);
  }
}

void summarise(const float* HWY_RESTRICT pixels, int64_t count, Moments* moments) {
  using Wide = hn::ScalableTag<double>;
  constexpr int64_t kWideLanes = hn::MaxLanes(Wide());
  for (int64_t first = 0; first < kLanes; first += kWideLanes) {
    auto sum = hn::Zero(Wide());
    auto squares = sum;
    auto least = hn::Set(Wide(), INFINITY);
    auto most = hn::Neg(least);
    for (int64_t x = 0; x < count; ++x) {
      const auto value =
          hn::PromoteTo(Wide(), hn::Load(hn::Rebind<float, Wide>(), pixels + x * kLanes + first));
      sum += value;
      squares = hn::MulAdd(value, value, squares);
      least = hn::Min(least, value);
      most = hn::Max(most, value);
    }
    std::array<std::array<double, kWideLanes>, 4> lanes{};
    hn::StoreU(sum, Wide(), lanes[0].data());
    hn::StoreU(squares, Wide(), lanes[1].data());
    hn::StoreU(least, Wide(), lanes[2].data());
    hn::StoreU(most, Wide(), lanes[3].data());
    for (int64_t i = 0; i < kWideLanes; ++i)
      moments[first + i] = {static_cast<double>(count), lanes[0][i], lanes[1][i], lanes[2][i],
                            lanes[3][i]};
  }
}

void across_channels(graph::AcrossChannels op, const float* from, int64_t from_stride,
                     int64_t channels, float* out, int64_t out_stride, int64_t count) {
  using Kind = graph::AcrossChannels::Kind;
  const Kind kind = op.kind;
  if (kind == Kind::kArgMax) return find_greatest(from, from_stride, channels, out, count);
  if (kind == Kind::kNormalise)
    return normalise(op.epsilon, from, from_stride, channels, out, out_stride, count);
  const int64_t planes = ceil_div(channels, kLanes);
  const auto in_last_plane = hn::FirstN(Tag(), channels - (planes - 1) * kLanes);
  const Vec neutral = splat(kind == Kind::kSum ? 0 : -FLT_MAX);
  for (int64_t x = 0; x < count; ++x, from += kLanes, out += kLanes) {
    const Vec last =
        hn::IfThenElse(in_last_plane, load(from + (planes - 1) * from_stride), neutral);
    Vec folded = last;
    for (int64_t plane = 0; plane + 1 < planes; ++plane) {
      const Vec next = load(from + plane * from_stride);
      folded = kind == Kind::kSum ? folded + next : hn::Max(folded, next);
    }
    folded = kind == Kind::kSum ? hn::SumOfLanes(Tag(), folded) : hn::MaxOfLanes(Tag(), folded);
    if (kind != Kind::kSoftmax) {
      store(folded, out);
      continue;
    }
    Vec total = splat(0);
    for (int64_t plane = 0; plane < planes; ++plane) {
      Vec power = exponential(load(from + plane * from_stride) - folded);
      if (plane + 1 == planes) power = hn::IfThenElseZero(in_last_plane, power);
      store(power, out + plane * out_stride);
      total += power;
    }
    const Vec share = splat(1) / hn::SumOfLanes(Tag(), total);
    for (int64_t plane = 0; plane < planes; ++plane) {
      store(load(out + plane * out_stride) * share, out + plane * out_stride);
    }
  }
}
