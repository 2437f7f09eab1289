// Lays a convolution's stage out for our own kernel.

#include "stream/cuda/convolver.h"
#include "stream/cuda/tensor_cores.h"
#include "stream/cuda/warp_products.h"

namespace flatout::stream::cuda {
namespace {

class TensorCoreConvolver : public Convolver {
 public:
  TensorCoreConvolver(const Layer& layer, const FilterLayout& layout) : Convolver(layer, layout) {
    for (const Source source : stage().sources) {
      const int64_t channels = round_up(layer.stages()[source.stage].shape.channels, kPack);
      for (int64_t c = 0; c < channels; ++c) padded_inputs_.push_back(chunks_ * chunk_inputs() + c);
      chunks_ += ceil_div(channels, chunk_inputs());
    }
  }

  int way_count() const override { return device().tilings; }
  std::string name_of(int way) const override { return name_of_tiling(way); }
  double weight_bytes() const override {
    return static_cast<double>((splits_weights() ? 3 : 1) * weight_count() *
                               size_of(device().element));
  }

  void load(Filters& filters) override {
    filters_ = &filters;
    if (filters.fragments.bytes() > 0) return;
    std::vector<float> arranged(weight_count());
    const std::vector<float> weights = layout().weights();
    auto weight = weights.begin();
    for (int64_t output = 0; output < layout().outputs(); ++output) {
      for (int64_t tap = 0; tap < conv().taps(); ++tap) {
        for (const int64_t input : padded_inputs_)
          arranged[weight_place(output, tap, input, side(), chunks_, size_of(device().element))] =
              *weight++;
      }
    }
    if (device().precision == "tf32") {
      // Warpgroups would cut them.
      for (float& each : arranged) each = std::bit_cast<float>(split(each).rounded[0]);
    }
    assign_rounded(filters.fragments, arranged, device());
    if (!splits_weights()) return;
    std::vector<uint32_t> parts(2 * arranged.size());
    for (size_t i = 0; i < arranged.size(); ++i) {
      const auto [rounded, correction] = split(arranged[i]);
      parts[i] = rounded[0];
      parts[arranged.size() + i] = correction[0];
    }
    filters.split_fragments.assign(parts, device().stream);
  }

  bool attempt(int way, Rect area) override {
    Convolve task{.chunks = static_cast<int>(chunks_),
                  .valid = stage().input_for(area),
                  .side = static_cast<int>(side()),
                  .padding = {conv().window[kY].pad_before, conv().window[kX].pad_before},
                  .weights = filters_->fragments.data(),
                  .groups = static_cast<int>(groups()),
                  .bias = filters_->bias.data<float>(),
                  .slope = filters_->slope.data<float>(),
                  .keeps_fp32 = device().precision == "fp32",
                  .to = layer().out(),
                  .block = stage().block,
                  .overflow = device().overflow.data<int>()};
    for (size_t i = 0; i < stage().sources.size(); ++i)
      task.sources[i] = {layer().in(i), stage().sources[i].doubled};
    if (splits_weights()) {
      task.rounded_weights = filters_->split_fragments.data();
      task.corrections = filters_->split_fragments.data<uint32_t>() + weight_count();
    }
    const size_t done = starts_with_addition() ? 1 : 0;
    if (done > 0) task.addend = device().rings[stage().finishes.front().operand].view;
    const auto launch = way < kWarpTilings ? launch_warps : launch_warpgroups;
    check(launch(task, device().element, way, own_part(area), device().stream), "start a kernel");
    if (done < stage().finishes.size()) layer().complete(area, {task.to}, done);
    return true;
  }

 private:
  static Fp32Products::Split<2> split(float weight) {
    return Fp32Products::prepare(Words<2>{std::bit_cast<uint32_t>(weight)});
  }
  bool splits_weights() const {
    return device().precision == "fp32" && device().tilings > kWarpTilings;
  }
  int64_t side() const { return conv().window[kY].kernel; }
  int64_t chunk_inputs() const { return kChunkBytes / size_of(device().element); }
  int64_t groups() const { return ceil_div(layout().outputs(), kGroupOutputs); }
  int64_t weight_count() const {
    return groups() * kGroupOutputs * conv().taps() * chunks_ * chunk_inputs();
  }
  bool starts_with_addition() const {
    if (stage().finishes.empty()) return false;
    const auto& [pointwise, operand, is_spread] = stage().finishes.front();
    return pointwise.function == graph::Function::kAdd && operand >= 0 && !is_spread;
  }

  int64_t chunks_ = 0;
  std::vector<int64_t> padded_inputs_;  // For each of the layout's.
  const Filters* filters_ = nullptr;
};

}  // namespace

std::string name_of_tiling(int tiling) {
  return tiling < kWarpTilings ? fmt::format("tensor_cores{}", tiling)
                               : fmt::format("warpgroups{}", tiling - kWarpTilings);
}

std::unique_ptr<Convolver> make_tensor_core_convolver(const Layer& layer,
                                                      const FilterLayout& layout) {
  const int64_t side = layout.conv().window[kY].kernel;
  const auto is_plain = [&](const graph::Window& window) {
    return window.kernel == side && window.stride == 1 && window.dilation == 1;
  };
  if (layer.device().tilings == 0 || (side != 1 && side != 3) || layout.groups() > 1 ||
      !std::ranges::all_of(layout.conv().window, is_plain) ||
      layer.stage().sources.size() > Convolve::kMostSources)
    return nullptr;
  return std::make_unique<TensorCoreConvolver>(layer, layout);
}

}  // namespace flatout::stream::cuda
