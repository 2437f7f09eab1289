#include "stream/cpu/layers/layers.h"

#include <stdexcept>

#include "core/overloaded.h"

namespace flatout::stream::cpu {
namespace {

class InputLayer : public RowLayer {
 public:
  using RowLayer::RowLayer;

 private:
  void compute(int64_t y, Range columns, const Workspace& workspace,
               Worker& worker) const override {
    const Size offset = workspace.image_offset;
    workspace.image->read(
        y - offset[kY], columns.shifted(-offset[kX]),
        worker.samples(out_ring(worker.rings), stage().shape.channels, y, columns.begin));
  }
};

class AcrossChannelsLayer : public RowLayer {
 public:
  using RowLayer::RowLayer;

 private:
  void compute(int64_t y, Range columns, const Workspace& /*workspace*/,
               Worker& worker) const override {
    const Ring& in = in_ring(worker.rings);
    const Ring& out = out_ring(worker.rings);
    kernels().across_channels(std::get<graph::AcrossChannels>(stage().op),
                              in.at(y, 0, columns.begin), in.plane_stride(),
                              in_planes().back().channels.end, out.at(y, 0, columns.begin),
                              out.plane_stride(), columns.size());
  }
};

int64_t inputs_per_group(const graph::Conv& conv) {
  const auto [rows, columns] = conv.transposed.value_or(conv.window);
  const int64_t phases = conv.transposed ? rows.stride * columns.stride : 1;
  return std::ssize(*conv.weights) * phases /
         (std::ssize(conv.bias) * rows.kernel * columns.kernel);
}

bool is_depthwise(const graph::Conv& conv) {
  return conv.groups > 1 && conv.groups == std::ssize(conv.bias) && inputs_per_group(conv) == 1;
}

const graph::Conv& conv_of(const Stage& stage) { return std::get<graph::Conv>(stage.op); }

// With fewer inputs the transforms cost what they save, and an identity would not be exact.
bool suits_winograd(const Stage& stage) {
  const graph::Conv& conv = conv_of(stage);
  const auto fits = [](const graph::Window& window) {
    return window.kernel >= 2 && window.stride == 1 && window.dilation == 1;
  };
  return !conv.must_round_locally && conv.groups == 1 && std::ranges::all_of(conv.window, fits) &&
         inputs_per_group(conv) >= 8;
}

}  // namespace

ConvAbilities conv_abilities(const Kernels& kernels) {
  return {
      .reads_several_sources = [](const Stage& stage) { return !is_depthwise(conv_of(stage)); },
      .reads_doubled =
          [](const Stage& stage) {
            const graph::Conv& conv = conv_of(stage);
            return suits_winograd(stage) &&
                   std::ranges::all_of(conv.window, [](const graph::Window& window) {
                     return window.kernel == 3 && window.pad_before == 1;
                   });
          },
      // Each pixel of a block takes whole vectors, which a few channels would leave mostly empty.
      .fills_blocks =
          [lanes = kernels.lanes](const Stage&, int64_t channels) {
            return 4 * channels >= 3 * round_up(channels, lanes);
          },
  };
}

// On a small tensor, they would not earn back the time to transform their weights, nor be enough to
// go round. The widest layers hold most of the weights.
bool takes_large_tiles(const Stage& stage, Weights weights, int64_t threads) {
  constexpr int64_t kWideWeights = int64_t{256} * 512 * 9;
  const auto [rows, columns] = stage.input_size;
  return weights == Weights::kFastest && std::ssize(*conv_of(stage).weights) < kWideWeights &&
         rows >= 12 && rows * columns >= 3000 && columns >= 96 * (threads - 1);
}

std::string_view kernel_name(const Stage& stage) {
  if (const auto* conv = std::get_if<graph::Conv>(&stage.op)) {
    if (is_depthwise(*conv)) return "depthwise";
    return suits_winograd(stage) ? "winograd" : "direct";
  }
  return std::holds_alternative<graph::Pool>(stage.op) ? "pool" : "rows";
}

std::unique_ptr<Layer> make_layer(const LayerSpec& spec) {
  using Made = std::unique_ptr<Layer>;
  return std::visit(
      Overloaded{
          [&](const graph::Input& input) -> Made {
            return input.stored ? make_load(spec) : std::make_unique<InputLayer>(spec);
          },
          [&](const graph::Uniform&) { return make_values(spec); },
          [&](const graph::Statistic&) { return make_values(spec); },
          [&](const graph::Keep&) { return make_keep(spec); },
          [&](const graph::Conv& conv) {
            if (is_depthwise(conv)) return make_depthwise_conv(spec);
            return suits_winograd(spec.stages[spec.index]) ? make_winograd_conv(spec)
                                                           : make_direct_conv(spec);
          },
          [&](const graph::Pool&) { return make_pool(spec); },
          [&](const graph::Resize&) { return make_remap(spec); },
          [&](const graph::Pad&) { return make_remap(spec); },
          [&](const graph::Channels&) { return make_shuffle(spec); },
          [&](const graph::Blocks&) { return make_shuffle(spec); },
          [&](const graph::AcrossChannels&) -> Made {
            return std::make_unique<AcrossChannelsLayer>(spec);
          },
          [](const graph::Pointwise&) -> Made {
            throw std::logic_error("unfused pointwise stage");
          },
          [](const graph::Foreign&) -> Made { throw std::logic_error("foreign stage"); },
      },
      spec.stages[spec.index].op);
}

}  // namespace flatout::stream::cpu
