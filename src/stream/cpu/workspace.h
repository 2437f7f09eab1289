#pragma once

#include <vector>

#include "core/pixels.h"
#include "core/team.h"
#include "stream/cpu/kernels/kernels.h"
#include "stream/cpu/operand.h"
#include "stream/cpu/ring.h"
#include "stream/stages.h"
#include "stream/store.h"

namespace flatout::stream::cpu {

// Builds a PrefetchQueue.
class PrefetchList {
 public:
  void clear() {
    runs_.clear();
    bytes_ = 0;
  }
  void add(const float* start, int64_t floats) {
    const auto* begin = reinterpret_cast<const char*>(start);
    runs_.push_back({begin, reinterpret_cast<const char*>(start + floats)});
    bytes_ += runs_.back().end - begin;
  }
  // The part of `area` that the ring has columns for.
  void add(const Ring& ring, Rect area) {
    const Range columns = area[kX].within(ring.columns);
    if (columns.empty()) return;
    for (int64_t y = area[kY].begin; y < area[kY].end; ++y) {
      const float* start = ring.at(y, 0, columns.begin);
      for (int64_t plane = 0; plane < ring.planes; ++plane) {
        add(start + plane * ring.plane_stride(), columns.size() * ring.lanes);
      }
    }
  }
  // Spread over products of `steps` in all, with room for blocks that pass the end of a run.
  PrefetchQueue queue(int64_t steps) {
    return {runs_.data(), runs_.data() + runs_.size(), bytes_ * 3 / 2 / (steps + 1) + 1};
  }

 private:
  std::vector<Bytes> runs_;
  int64_t bytes_ = 0;
};

// One thread's own memory. The lists are kept between tasks so that they needn't be allocated.
struct alignas(128) Worker {
  float* scratch = nullptr;
  Rings rings;  // The workspace's, but inside a chain those of the piece at hand.
  Operand operand;
  std::vector<Tap> taps;
  std::vector<float*> channels;
  PrefetchList prefetch;

  // Pixels of `ring` from (y, x) on, as the image's source and sink see them.
  Samples samples(const Ring& ring, int64_t channel_count, int64_t y, int64_t x) {
    channels.clear();
    for (int64_t c = 0; c < channel_count; ++c) {
      channels.push_back(ring.at(y, c / ring.lanes, x) + c % ring.lanes);
    }
    return {channels, ring.lanes};
  }
};

// The weights of a list of stages, as the layers have laid them out.
struct PackedWeights {
  Stages stages;
  std::vector<int64_t> layout;
  Pages memory;
};

// What all layers share while a rectangle runs. Executors that run in turn may have one between
// them.
struct Workspace {
  Team team;
  std::vector<Worker> workers;
  float* shared_scratch = nullptr;
  Rings rings;
  const PixelSource* image = nullptr;
  Size image_offset{};
  Store* store = nullptr;

  Pages ring_memory;
  Pages scratch_memory;
  std::vector<PackedWeights> packed;  // For the next image, whose stages are likely the same.

  explicit Workspace(int threads) : team(threads), workers(threads) {}

  // Shares out `area` as pieces of single rows, at most `widest` long: task(y, columns, worker).
  template <class Task>
  void for_each_piece(Rect area, int64_t widest, const Task& task) {
    const int64_t rows = area[kY].size();
    int64_t pieces = ceil_div(area[kX].size(), widest);
    if (pieces > 1) pieces = std::min(round_up(pieces, team.size()), area[kX].size());
    // Column by column, so that each thread keeps to its own part of every stage.
    team.for_each(rows * pieces, [&](int64_t index, int worker) {
      task(area[kY].begin + index % rows, area[kX].piece(index / rows, pieces), workers[worker]);
    });
  }
};

}  // namespace flatout::stream::cpu
