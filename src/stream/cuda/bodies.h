#pragma once

#include <cmath>

#include "stream/cuda/tasks.h"

// What one thread does for each task. Tests compile the same for the host.
#define FLATOUT_BODY __host__ __device__ inline

namespace flatout::stream::cuda {

template <class Element>
struct alignas(16) Pack {
  std::array<Element, kPack> lanes;
};
using Values = std::array<float, kPack>;

// One of a task's threads.
struct Place {
  int64_t y;
  int64_t x;
  int64_t depth;
};

template <class Element>
FLATOUT_BODY Pack<Element>& pack_at(const View& view, Place at) {
  return static_cast<Pack<Element>*>(view.data)[view.index(at.y, at.x) + at.depth];
}

template <class Element>
FLATOUT_BODY float value_at(const View& view, int64_t y, int64_t x, int64_t channel) {
  return static_cast<float>(
      static_cast<const Element*>(view.data)[view.index(y, x) * kPack + channel]);
}

template <class Element>
FLATOUT_BODY Values load(const View& view, Place at) {
  const Pack<Element> pack = pack_at<Element>(view, at);
  Values values{};
  for (int i = 0; i < kPack; ++i) values[i] = static_cast<float>(pack.lanes[i]);
  return values;
}

template <class Element>
FLATOUT_BODY Pack<Element> rounded(const Values& values) {
  Pack<Element> pack{};
  for (int i = 0; i < kPack; ++i) pack.lanes[i] = static_cast<Element>(values[i]);
  return pack;
}

template <class Element>
FLATOUT_BODY void store(Values values, const View& view, Place at) {
  const auto channels = static_cast<int32_t>(view.channels - at.depth * kPack);
  for (int i = 0; i < kPack; ++i) values[i] = i < channels ? values[i] : 0;
  pack_at<Element>(view, at) = rounded<Element>(values);
}

FLATOUT_BODY bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }

// Adds one for each thread that gets here, though perhaps to the total of another in its warp.
FLATOUT_BODY void count(int64_t& total) {
#ifdef __CUDA_ARCH__
  const unsigned lanes = __activemask();
  if (threadIdx.x % warpSize == __ffs(lanes) - 1)
    atomicAdd(reinterpret_cast<unsigned long long*>(&total), __popc(lanes));
#else
  ++total;
#endif
}

FLATOUT_BODY float sample_at(const Parcel& parcel, int64_t index) {
  if (parcel.type == ElementType::kUint8)
    return to_value(static_cast<const uint8_t*>(parcel.data)[index]);
  if (parcel.type == ElementType::kUint16)
    return to_value(static_cast<const uint16_t*>(parcel.data)[index]);
  if (parcel.type == ElementType::kInt16)
    return to_value(static_cast<const int16_t*>(parcel.data)[index]);
  return static_cast<const float*>(parcel.data)[index];
}

FLATOUT_BODY void set_sample(const Parcel& parcel, int64_t index, float value, int32_t& clipped) {
  if (parcel.type == ElementType::kUint8) {
    static_cast<uint8_t*>(parcel.data)[index] = to_level<uint8_t>(value, clipped);
  } else if (parcel.type == ElementType::kUint16) {
    static_cast<uint16_t*>(parcel.data)[index] = to_level<uint16_t>(value, clipped);
  } else if (parcel.type == ElementType::kInt16) {
    static_cast<int16_t*>(parcel.data)[index] =
        static_cast<int16_t>(to_level<int16_t>(value, clipped));
  } else {
    static_cast<float*>(parcel.data)[index] = value;
  }
}

FLATOUT_BODY float apply(graph::Function function, float x, float y) {
  using Function = graph::Function;
  switch (function) {
    case Function::kAbs:
      return fabsf(x);
    case Function::kSqrt:
      return sqrtf(x);
    case Function::kExp:
      return expf(x);
    case Function::kLog:
      return logf(x);
    case Function::kSigmoid:
      return 1 / (1 + expf(-x));
    case Function::kTanh:
      return tanhf(x);
    case Function::kSoftplus:
      return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
    case Function::kErf:
      return erff(x);
    case Function::kAdd:
      return x + y;
    case Function::kSubtract:
      return x - y;
    case Function::kSubtractFrom:
      return y - x;
    case Function::kMultiply:
      return x * y;
    case Function::kDivide:
      return x / y;
    case Function::kDivideInto:
      return y / x;
    case Function::kMin:
      return y < x ? y : x;
    case Function::kMax:
      return y > x ? y : x;
    case Function::kPRelu:
      return x < 0 ? x * y : x;
    case Function::kElu:
      return x < 0 ? y * expm1f(x) : x;
  }
  return x;
}

template <class Element>
FLATOUT_BODY void body(const Decode& task, Place at) {
  Values values{};
  for (int i = 0; i < kPack && at.depth * kPack + i < task.to.channels; ++i) {
    const Coding::Link link = task.from.link(at.depth * kPack + i);
    values[i] =
        sample_at(task.from, task.from.index(at.y, at.x, link.from)) * link.gain + link.offset;
    if (task.overflow != nullptr && !is_finite(static_cast<Element>(values[i]))) *task.overflow = 1;
  }
  store<Element>(values, task.to, at);
}

// The depth is the band.
template <class Element>
FLATOUT_BODY void body(const Encode& task, Place at) {
  const Coding::Link link = task.to.link(at.depth);
  const float value = value_at<Element>(task.from, at.y, at.x, link.from) * link.gain + link.offset;
  int32_t clipped = 0;
  set_sample(task.to, task.to.index(at.y, at.x, at.depth), value, clipped);
  Losses& tally = task.tallies[at.x % kTallies];
  if (!is_finite(value)) count(tally.not_finite);
  if (clipped == 0) return;
  count(tally.clipped);
  // A race may lose one of these, which only a note quotes.
  // NOLINTBEGIN(readability-use-std-min-max): most threads must not write.
  if (value < tally.least) tally.least = value;
  if (value > tally.most) tally.most = value;
  // NOLINTEND(readability-use-std-min-max)
}

template <class Element>
FLATOUT_BODY void body(const Gather& task, Place at) {
  const int shift = task.is_doubled ? 1 : 0;
  Pack<Element> pack{};
  if (task.valid[kY].contains(at.y) && task.valid[kX].contains(at.x))
    pack = pack_at<Element>(task.from, {at.y >> shift, at.x >> shift, at.depth});
  pack_at<Element>(task.to, {at.y, at.x, task.first_pack + at.depth}) = pack;
}

template <class Element>
FLATOUT_BODY void apply_step(const Complete::Step& step, Place at, Values& values) {
  Values operand{};
  if (step.constant == nullptr) {
    operand = load<Element>(step.operand, step.is_spread ? Place{0, 0, at.depth} : at);
  } else {
    for (int i = 0; i < kPack; ++i) operand[i] = step.constant[at.depth * kPack + i];
  }
  for (int i = 0; i < kPack; ++i) values[i] = apply(step.function, values[i], operand[i]);
}

template <class Element>
FLATOUT_BODY void body(const Complete& task, Place at) {
  Place from = at;
  if (task.block[kY] * task.block[kX] > 1) {
    // Positions fit in 32 bits, where division is far quicker.
    const auto y = static_cast<int32_t>(at.y);
    const auto x = static_cast<int32_t>(at.x);
    const auto rows = static_cast<int32_t>(task.block[kY]);
    const auto columns = static_cast<int32_t>(task.block[kX]);
    from = {y / rows, x / columns, (y % rows * columns + x % columns) * task.to.packs + at.depth};
  }
  Values values = load<Element>(task.from, from);
  bool is_sound = true;
  for (const float value : values) is_sound = is_sound && is_finite(value);
  for (int i = 0; task.bias != nullptr && i < kPack; ++i) {
    const int64_t lane = from.depth * kPack + i;
    values[i] = apply(graph::Function::kPRelu, values[i] + task.bias[lane], task.slope[lane]);
  }
  for (size_t i = 0; i < task.step_count; ++i) apply_step<Element>(task.steps[i], at, values);
  if (task.bias != nullptr || task.step_count > 0) store<Element>(values, task.to, at);
  if (task.overflow == nullptr) return;
  for (int i = 0; i < kPack && at.depth * kPack + i < task.to.channels; ++i)
    is_sound = is_sound && is_finite(static_cast<float>(static_cast<Element>(values[i])));
  if (!is_sound) *task.overflow = 1;
}

template <class Element>
FLATOUT_BODY void body(const Remap& task, Place at) {
  const graph::Taps& rows = task.taps[kY][at.y - task.first[kY]];
  const graph::Taps& columns = task.taps[kX][at.x - task.first[kX]];
  Values sums{};
  for (float& sum : sums) sum = rows.count * columns.count == 0 ? task.fill : 0;
  for (int i = 0; i < rows.count; ++i) {
    for (int j = 0; j < columns.count; ++j) {
      const float weight =
          (rows.count > 1 ? rows.weight[i] : 1) * (columns.count > 1 ? columns.weight[j] : 1);
      const Values values = load<Element>(task.from, {rows.source[i], columns.source[j], at.depth});
      for (int lane = 0; lane < kPack; ++lane) sums[lane] += weight * values[lane];
    }
  }
  store<Element>(sums, task.to, at);
}

template <class Element>
FLATOUT_BODY void body(const Pool& task, Place at) {
  using Kind = graph::Pool::Kind;
  const graph::Window& down = task.pool.window[kY];
  const graph::Window& across = task.pool.window[kX];
  const bool takes_most = task.pool.kind == Kind::kMax;
  const bool counts_padding = task.pool.kind == Kind::kAverageWithPadding;
  Values folded{};
  for (float& value : folded) value = takes_most ? -INFINITY : 0;
  float divisor = 0;
  // With ceil_mode, the last window may reach past the padding too.
  for (int64_t i = 0;
       i < down.kernel && down.source(at.y, i) < task.input_size[kY] + down.pad_after; ++i) {
    for (int64_t j = 0;
         j < across.kernel && across.source(at.x, j) < task.input_size[kX] + across.pad_after;
         ++j) {
      const Place tap{down.source(at.y, i), across.source(at.x, j), at.depth};
      const bool is_inside = Range{0, task.input_size[kY]}.contains(tap.y) &&
                             Range{0, task.input_size[kX]}.contains(tap.x);
      divisor += static_cast<float>(is_inside || counts_padding);
      if (!is_inside) continue;
      const Values values = load<Element>(task.from, tap);
      for (int lane = 0; lane < kPack; ++lane)
        folded[lane] = apply(takes_most ? graph::Function::kMax : graph::Function::kAdd,
                             folded[lane], values[lane]);
    }
  }
  for (float& value : folded) value /= takes_most ? 1 : divisor;
  store<Element>(folded, task.to, at);
}

template <class Element>
FLATOUT_BODY void body(const Shuffle& task, Place at) {
  const int64_t phase = at.y % task.spread[kY] * task.spread[kX] + at.x % task.spread[kX];
  const Shuffle::Pick* picks = task.picks + (phase * task.to.packs + at.depth) * kPack;
  bool has_part = task.source == 0;
  for (int i = 0; i < kPack; ++i) has_part = has_part || picks[i].source == task.source;
  if (!has_part) return;
  const int64_t top = at.y / task.spread[kY] * task.gathered[kY];
  const int64_t left = at.x / task.spread[kX] * task.gathered[kX];
  const auto columns = static_cast<int32_t>(task.gathered[kX]);
  Values values = task.source == 0 ? Values{} : load<Element>(task.to, at);
  for (int i = 0; i < kPack; ++i) {
    if (picks[i].source == task.source)
      values[i] = value_at<Element>(task.from, top + picks[i].phase / columns,
                                    left + picks[i].phase % columns, picks[i].channel);
  }
  store<Element>(values, task.to, at);
}

// One thread for each pixel.
template <class Element>
FLATOUT_BODY void body(const Across& task, Place at) {
  using Kind = graph::AcrossChannels::Kind;
  const Kind kind = task.op.kind;
  const auto channels = static_cast<float>(task.from.channels);
  const bool adds = kind == Kind::kSum || kind == Kind::kNormalise;
  float centre = adds ? 0 : -FLT_MAX;
  for (int64_t c = 0; c < task.from.channels; ++c)
    centre = apply(adds ? graph::Function::kAdd : graph::Function::kMax, centre,
                   value_at<Element>(task.from, at.y, at.x, c));
  if (kind == Kind::kSum || kind == Kind::kMax) return store<Element>({centre}, task.to, at);
  if (kind == Kind::kArgMax) {
    int64_t c = 0;
    while (value_at<Element>(task.from, at.y, at.x, c) < centre && c + 1 < task.from.channels) ++c;
    return store<Element>({static_cast<float>(c)}, task.to, at);
  }

  if (adds) centre /= channels;
  float total = 0;
  for (int64_t c = 0; c < task.from.channels; ++c) {
    const float centred = value_at<Element>(task.from, at.y, at.x, c) - centre;
    total += adds ? centred * centred : expf(centred);
  }
  const float gain = 1 / (adds ? sqrtf(total / channels + task.op.epsilon) : total);
  for (at.depth = 0; at.depth < task.to.packs; ++at.depth) {
    Values values = load<Element>(task.from, at);
    for (float& value : values) value = gain * (adds ? value - centre : expf(value - centre));
    store<Element>(values, task.to, at);
  }
}

template <class Element>
FLATOUT_BODY void body(const Summarise& task, Place at) {
  const int64_t width = task.area[kX].size();
  Moments moments = task.partials[at.x * task.from.channels + at.depth];
  for (int64_t i = at.x; i < task.area[kY].size() * width; i += task.slots) {
    const double value = value_at<Element>(task.from, task.area[kY].begin + i / width,
                                           task.area[kX].begin + i % width, at.depth);
    moments.add({1, value, value * value, value, value});
  }
  task.partials[at.x * task.from.channels + at.depth] = moments;
}

}  // namespace flatout::stream::cuda
