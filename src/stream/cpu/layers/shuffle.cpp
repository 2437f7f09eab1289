// Moves values between channels, and between channels and blocks of pixels.

#include <map>

#include "stream/cpu/layers/layers.h"

namespace flatout::stream::cpu {
namespace {

class Shuffle : public RowLayer {
 public:
  explicit Shuffle(const LayerSpec& spec)
      : RowLayer(spec), spread_(stage().spread()), gathered_(stage().gathered()) {
    for (int64_t phase = 0; phase < spread_[kY] * spread_[kX]; ++phase) {
      for (const Range channels : cut({0, stage().shape.channels}, lanes())) {
        picks_.push_back(picks_for(channels, phase));
      }
    }
  }

 private:
  // Where a value is in the input: a channel (or a plane), and a position in a gathered block.
  using Place = std::pair<int64_t, int64_t>;
  using Lanes = std::array<int32_t, kMaxLanes>;

  // The input vectors that one output vector draws on, and the lanes that it takes from each.
  std::map<Place, Lanes> picks_for(Range channels, int64_t phase) const {
    Lanes none{};
    none.fill(-1);
    std::map<Place, Lanes> picks;
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
      const auto [from, position] = stage().origin_of(channel, phase);
      const auto plane = std::ranges::upper_bound(in_planes(), from, {},
                                                  [](const Plane& in) { return in.channels.end; });
      Lanes& lanes = picks.try_emplace({plane - in_planes().begin(), position}, none).first->second;
      lanes[channel - channels.begin] = static_cast<int32_t>(from - plane->channels.begin);
    }
    return picks;
  }

  void compute(int64_t y, Range columns, const Workspace& /*workspace*/,
               Worker& worker) const override {
    const Range firsts = Range{0, spread_[kX]}.shifted(columns.begin).within(columns);
    for (int64_t x = firsts.begin; x < firsts.end; ++x) {
      const int64_t phase = y % spread_[kY] * spread_[kX] + x % spread_[kX];
      for (int64_t plane = 0; plane < out_planes(); ++plane) {
        bool merge = false;
        for (const auto& [place, picked] : picks_[phase * out_planes() + plane]) {
          const Plane& in = in_planes()[place.first];
          const float* from = worker.rings[in.stage].at(
              y / spread_[kY] * gathered_[kY] + place.second / gathered_[kX], in.index,
              x / spread_[kX] * gathered_[kX] + place.second % gathered_[kX]);
          kernels().pick_lanes(from, gathered_[kX] * lanes(), picked.data(), merge,
                               out_ring(worker.rings).at(y, plane, x), spread_[kX] * lanes(),
                               ceil_div(columns.end - x, spread_[kX]));
          merge = true;
        }
      }
    }
  }

  Size spread_;
  Size gathered_;
  std::vector<std::map<Place, Lanes>> picks_;  // [phase][output plane]
};

}  // namespace

std::unique_ptr<Layer> make_shuffle(const LayerSpec& spec) {
  return std::make_unique<Shuffle>(spec);
}

}  // namespace flatout::stream::cpu
