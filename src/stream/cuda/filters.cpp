#include "stream/cuda/filters.h"

#include "stream/cuda/tensor_cores.h"

namespace flatout::stream::cuda {

void assign_rounded(DeviceMemory& memory, const std::vector<float>& weights, const Device& device) {
  with_element(device.element, [&]<class Element>(Element) {
    std::vector<Element> rounded(weights.size());
    for (size_t i = 0; i < weights.size(); ++i) {
      rounded[i] = static_cast<Element>(weights[i]);
      if (std::isfinite(weights[i]) && !std::isfinite(static_cast<float>(rounded[i])))
        throw Error("it has a weight of {:g}, which overflows in {}; run it in fp32", weights[i],
                    device.precision);
    }
    memory.assign(rounded, device.stream);
  });
}

FilterLayout::FilterLayout(const Stages& stages, const Stage& stage)
    : stage_(stage),
      group_outputs_(std::ssize(conv().bias) / conv().groups),
      outputs_(stage.block[kY] * stage.block[kX] * round_up(stage.shape.channels, kPack)) {
  int64_t count = 0;
  for (const Source source : stage.sources) {
    for (int64_t c = 0; c < stages[source.stage].shape.channels; ++c)
      input_channels_.push_back(count++);
    input_channels_.resize(round_up(inputs(), kPack), -1);
  }
  group_inputs_ = count / conv().groups;
  if (conv().groups > 1 && inputs() % group_inputs_ == 0 &&
      inputs() / group_inputs_ * group_outputs_ == outputs_)
    groups_ = inputs() / group_inputs_;
}

std::vector<float> FilterLayout::weights() const {
  const graph::SharedFloats plain = conv().plain_weights();
  const int64_t taps = conv().taps();
  const int64_t depth = inputs() / groups_;
  std::vector<float> packed(weight_count());
  for (int64_t output = 0; output < outputs_; ++output) {
    const ConvChannel* channel = channel_at(output);
    for (int64_t i = 0; channel != nullptr && i < depth; ++i) {
      const int64_t input = input_channels_[output / (outputs_ / groups_) * depth + i] -
                            channel->filter / group_outputs_ * group_inputs_;
      for (int64_t tap = 0; Range{0, group_inputs_}.contains(input) && tap < taps; ++tap)
        packed[(output * taps + tap) * depth + i] =
            channel->gain * (*plain)[(channel->filter * group_inputs_ + input) * taps + tap];
    }
  }
  return packed;
}

std::vector<float> FilterLayout::each(float ConvChannel::* field) const {
  std::vector<float> values(round_up(outputs_, kGroupOutputs));
  for (int64_t output = 0; output < outputs_; ++output) {
    if (const ConvChannel* channel = channel_at(output)) values[output] = channel->*field;
  }
  return values;
}

bool FilterLayout::operator==(const FilterLayout& other) const {
  const auto traits = [](const FilterLayout& layout) {
    const graph::Conv& conv = layout.conv();
    return std::tuple(layout.outputs_, conv.groups, conv.taps(), conv.transposed,
                      layout.stage_.shape.channels);
  };
  return traits(*this) == traits(other) && input_channels_ == other.input_channels_ &&
         stage_.channels == other.stage_.channels &&
         (conv().weights == other.conv().weights || *conv().weights == *other.conv().weights);
}

Filters::Filters(FilterLayout from, const Device& device) : layout(std::move(from)) {
  bias.assign(layout.each(&ConvChannel::bias), device.stream);
  slope.assign(layout.each(&ConvChannel::slope), device.stream);
}

}  // namespace flatout::stream::cuda
