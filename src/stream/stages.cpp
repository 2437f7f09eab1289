#include "stream/stages.h"

#include <cstdlib>

namespace flatout::stream {

Range Stage::input_for(Axis axis, Range out) const {
  return graph::needs(op, axis, out.coarser(block[axis]), input_size[axis]);
}

Read Stage::read(size_t index, Axis axis, Range out) const {
  if (index < sources.size()) {
    return {sources[index].stage, input_for(axis, out).coarser(sources[index].doubled ? 2 : 1)};
  }
  const Finish& finish = finishes[index - sources.size()];
  if (finish.operand < 0) return {};
  return {finish.operand, finish.is_spread ? Range{0, 1} : out};
}

const ConvChannel* Stage::channel_at(int64_t position, int64_t unit) const {
  const auto [phase, channel] = std::div(position, round_up(shape.channels, unit));
  return channel < shape.channels ? &channels[phase * shape.channels + channel] : nullptr;
}

graph::Taps Stage::taps(Axis axis, int64_t position) const {
  if (const auto* pad = std::get_if<graph::Pad>(&op))
    return pad->border[axis].taps(position, input_size[axis]);
  return std::get<graph::Resize>(op).resample[axis].taps(position, input_size[axis]);
}

Size Stage::spread() const {
  const auto* blocks = std::get_if<graph::DepthToSpace>(&op);
  return blocks != nullptr ? blocks->block : Size{1, 1};
}

Size Stage::gathered() const {
  const auto* blocks = std::get_if<graph::SpaceToDepth>(&op);
  return blocks != nullptr ? blocks->block : Size{1, 1};
}

std::pair<int64_t, int64_t> Stage::origin_of(int64_t channel, int64_t phase) const {
  if (const auto* blocks = std::get_if<graph::DepthToSpace>(&op))
    return {blocks->coarse_channel(channel, shape.channels, phase), 0};
  if (const auto* blocks = std::get_if<graph::SpaceToDepth>(&op)) {
    const int64_t inputs = shape.channels / blocks->area();
    if (blocks->channel_major) return {channel / blocks->area(), channel % blocks->area()};
    return {channel % inputs, channel / inputs};
  }
  return {std::get<graph::Channels>(op).picks[channel], 0};
}

}  // namespace flatout::stream
