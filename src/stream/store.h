#pragma once

#include <mutex>

#include "core/spill.h"
#include "stream/moments.h"
#include "stream/passes.h"

namespace flatout::stream {

// What one pass leaves for later ones.
struct Store {
  std::map<int, Stored> places;
  std::optional<Spill> pixels;
  std::mutex mutex;
  std::map<int, std::vector<Moments>> moments;  // By node, then by channel.

  // Of a node's pixel in `pixels`.
  int64_t offset_of(int node, int64_t y, int64_t x) const {
    const Stored& place = places.at(node);
    return place.offset + (y * place.shape.size[kX] + x) * place.shape.channels *
                              static_cast<int64_t>(sizeof(float));
  }

  // Thread-safe.
  void add_moments(int node, std::span<const Moments> channels) {
    const std::scoped_lock lock(mutex);
    std::vector<Moments>& total = moments[node];
    total.resize(channels.size());
    for (size_t c = 0; c < channels.size(); ++c) total[c].add(channels[c]);
  }

  // Of a Uniform or a Statistic.
  float value_of(const graph::Op& op, size_t channel) const {
    const auto* statistic = std::get_if<graph::Statistic>(&op);
    if (statistic == nullptr) return std::get<graph::Uniform>(op).values[channel];
    return static_cast<float>(moments.at(statistic->of)[channel].statistic(statistic->kind));
  }
};

}  // namespace flatout::stream
