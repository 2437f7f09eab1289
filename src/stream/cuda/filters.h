#pragma once

#include "stream/cuda/device.h"

namespace flatout::stream::cuda {

// A convolution's channels as cuDNN gets them: each source, and each pixel of a block, is padded to
// whole packs.
class FilterLayout {
 public:
  FilterLayout(const Stages& stages, const Stage& stage);

  const graph::Conv& conv() const { return std::get<graph::Conv>(stage_.op); }
  int64_t inputs() const { return std::ssize(input_channels_); }
  int64_t outputs() const { return outputs_; }
  // One, where padding would shift the groups.
  int64_t groups() const { return groups_; }
  int64_t weight_count() const { return outputs_ * conv().taps() * inputs() / groups_; }

  // [output][y][x][input of its group]
  std::vector<float> weights() const;
  // One for each output, and zeros up to a whole group of our own kernel's.
  std::vector<float> each(float ConvChannel::* field) const;

  // Whether both have the same weights in the same places.
  bool operator==(const FilterLayout& other) const;

 private:
  const ConvChannel* channel_at(int64_t output) const { return stage_.channel_at(output, kPack); }

  Stage stage_;
  std::vector<int64_t> input_channels_;  // The model's own, or -1 for padding.
  int64_t group_inputs_ = 0;
  int64_t group_outputs_;
  int64_t outputs_;
  int64_t groups_ = 1;
};

// A convolution's constants on the device.
struct Filters {
  Filters(FilterLayout from, const Device& device);

  FilterLayout layout;
  DeviceMemory bias;  // These two are floats.
  DeviceMemory slope;
  // These have the activations' type, and are filled by the convolver that reads them.
  DeviceMemory weights;
  DeviceMemory fused_bias;
  DeviceMemory fragments;
  DeviceMemory split_fragments;
};

// Throws Error if the weights don't fit the device's precision.
void assign_rounded(DeviceMemory& memory, const std::vector<float>& weights, const Device& device);

}  // namespace flatout::stream::cuda
