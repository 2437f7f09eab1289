#pragma once

#include "stream/cpu/layers/layer.h"
#include "stream/fusion.h"

namespace flatout::stream::cpu {

// What the layers below let `fuse` ask of them.
ConvAbilities conv_abilities(const Kernels& kernels);
std::unique_ptr<Layer> make_layer(const LayerSpec& spec);

bool takes_large_tiles(const Stage& stage, Weights weights, int64_t threads);
std::string_view kernel_name(const Stage& stage);

// From the files beside this one.
std::unique_ptr<Layer> make_winograd_conv(const LayerSpec& spec);
std::unique_ptr<Layer> make_direct_conv(const LayerSpec& spec);
std::unique_ptr<Layer> make_depthwise_conv(const LayerSpec& spec);
std::unique_ptr<Layer> make_pool(const LayerSpec& spec);
std::unique_ptr<Layer> make_remap(const LayerSpec& spec);
std::unique_ptr<Layer> make_shuffle(const LayerSpec& spec);
std::unique_ptr<Layer> make_keep(const LayerSpec& spec);
std::unique_ptr<Layer> make_load(const LayerSpec& spec);
std::unique_ptr<Layer> make_values(const LayerSpec& spec);

}  // namespace flatout::stream::cpu
