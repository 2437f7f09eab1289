#include "stream/cuda/layers.h"

#include "core/overloaded.h"

namespace flatout::stream::cuda {
namespace {

class RemapLayer : public Layer {
 public:
  using Layer::Layer;

  void begin_rectangle(Rect area) override {
    for (const Axis axis : kAxes) {
      if (area[axis] == area_[axis]) continue;
      std::vector<graph::Taps> taps;
      for (int64_t at = area[axis].begin; at < area[axis].end; ++at)
        taps.push_back(stage().taps(axis, at));
      taps_[axis].assign(taps, device().stream);
      area_[axis] = area[axis];
    }
  }

  void run(Rect area) override {
    const auto* pad = std::get_if<graph::Pad>(&stage().op);
    // Fusion makes such a copy for finishes that have no stage of their own.
    if (pad != nullptr && *pad == graph::Pad{} && !stage().finishes.empty() &&
        stage().input_size == stage().shape.size)
      return complete(area, {in()});
    device().run(Remap{in(),
                       out(),
                       {taps_[kY].data<graph::Taps>(), taps_[kX].data<graph::Taps>()},
                       {area_[kY].begin, area_[kX].begin},
                       pad != nullptr ? pad->value : 0},
                 area, out().packs);
    complete(area);
  }

 private:
  Rect area_{};
  PerAxis<DeviceMemory> taps_;
};

class PoolLayer : public Layer {
 public:
  using Layer::Layer;

  void run(Rect area) override {
    device().run(Pool{in(), out(), std::get<graph::Pool>(stage().op), stage().input_size}, area,
                 out().packs);
    complete(area);
  }
};

class AcrossLayer : public Layer {
 public:
  // A label is stored as any other value, and must not be rounded to its neighbour.
  explicit AcrossLayer(const LayerSpec& spec) : Layer(spec) {
    const int64_t labels = stages()[stage().sources.front().stage].shape.channels;
    const int64_t most = device().element == ElementType::kBfloat16 ? 256 : 2048;
    if (std::get<graph::AcrossChannels>(stage().op).kind == graph::AcrossChannels::Kind::kArgMax &&
        device().element != ElementType::kFloat32 && labels > most) {
      throw Error("{} cannot tell the {} labels of {} apart; run it in tf32 or fp32",
                  device().precision, labels, stage().origin.describe());
    }
  }

  void run(Rect area) override {
    device().run(Across{in(), out(), std::get<graph::AcrossChannels>(stage().op)}, area, 1);
    complete(area, {out()});
  }
};

class ShuffleLayer : public Layer {
 public:
  using Layer::Layer;

  void load() override {
    Layer::load();
    std::vector<Shuffle::Pick> inputs;
    for (int32_t source = 0; source < std::ssize(stage().sources); ++source) {
      for (int32_t c = 0; c < stages()[stage().sources[source].stage].shape.channels; ++c)
        inputs.push_back({source, c});
    }
    const int64_t padded = round_up(stage().shape.channels, kPack);
    std::vector<Shuffle::Pick> picks(stage().spread()[kY] * stage().spread()[kX] * padded);
    for (int64_t i = 0; i < std::ssize(picks); ++i) {
      if (i % padded >= stage().shape.channels) continue;
      const auto [channel, phase] = stage().origin_of(i % padded, i / padded);
      picks[i] = inputs[channel];
      picks[i].phase = static_cast<int32_t>(phase);
    }
    picks_.assign(picks, device().stream);
  }

  void run(Rect area) override {
    for (int32_t source = 0; source < std::ssize(stage().sources); ++source) {
      device().run(Shuffle{in(source), out(), source, picks_.data<Shuffle::Pick>(),
                           stage().spread(), stage().gathered()},
                   area, out().packs);
    }
    complete(area);
  }

 private:
  DeviceMemory picks_;
};

}  // namespace

void Layer::load() {
  const int64_t padded = round_up(stage().shape.channels, kPack);
  std::vector<float> constants;
  for (const Finish& finish : stage().finishes) {
    constants.resize(constants.size() + padded);
    std::ranges::copy(finish.pointwise.constant, constants.end() - padded);
  }
  if (!constants.empty()) constants_.assign(constants, device().stream);
}

void Layer::complete(Rect area, Complete first, size_t done) const {
  Complete task = first;
  const auto flush = [&] {
    task.to = out();
    task.overflow = device().overflow.data<int>();
    if (task.bias != nullptr || task.step_count > 0 || task.overflow != nullptr)
      device().run(task, area, out().packs);
    task = {out()};
  };
  const float* constant = constants_.data<float>() + done * out().packs * kPack;
  for (const auto& [pointwise, operand, is_spread] : std::span(stage().finishes).subspan(done)) {
    if (task.step_count == Complete::kMostSteps) flush();
    task.steps[task.step_count++] =
        operand < 0
            ? Complete::Step{pointwise.function, constant}
            : Complete::Step{pointwise.function, nullptr, device().rings[operand].view, is_spread};
    constant += out().packs * kPack;
  }
  flush();
}

std::unique_ptr<Layer> make_layer(const LayerSpec& spec) {
  using Made = std::unique_ptr<Layer>;
  return std::visit(
      Overloaded{
          [&](const graph::Conv&) { return make_convolution(spec); },
          [&](const graph::Keep&) { return make_keep(spec); },
          [&](const graph::Input&) { return make_entry(spec); },
          [&](const graph::Uniform&) { return make_entry(spec); },
          [&](const graph::Statistic&) { return make_entry(spec); },
          [&](const graph::Pool&) -> Made { return std::make_unique<PoolLayer>(spec); },
          [&](const graph::Resize&) -> Made { return std::make_unique<RemapLayer>(spec); },
          [&](const graph::Pad&) -> Made { return std::make_unique<RemapLayer>(spec); },
          [&](const graph::Channels&) -> Made { return std::make_unique<ShuffleLayer>(spec); },
          [&](const graph::Blocks&) -> Made { return std::make_unique<ShuffleLayer>(spec); },
          [&](const graph::AcrossChannels&) -> Made { return std::make_unique<AcrossLayer>(spec); },
          [](const graph::Pointwise&) -> Made {
            throw std::logic_error("unfused pointwise stage");
          },
          [](const graph::Foreign&) -> Made { throw std::logic_error("foreign stage"); },
      },
      spec.stages[spec.index].op);
}

}  // namespace flatout::stream::cuda
