// 3x3 convolution by Winograd: a quarter of the multiplications with tiles of 4x4, and a fifth with
// tiles of 6x6, at several times the rounding error. Any other kernel is cut or padded to 3x3
// parts, each of which takes the input, shifted, as further channels.

#include "stream/cpu/layers/conv_layer.h"
#include "stream/cpu/layers/layers.h"
#include "stream/cpu/layers/winograd_weights.h"

namespace flatout::stream::cpu {
namespace {

// Tiles that one thread takes through all three phases: few, so that their transforms stay in its
// L2 cache; or more, where the weights are heavy and come from main memory each time.
constexpr int64_t kLightTiles = 18;
constexpr int64_t kHeavyTiles = 48;
constexpr int64_t kHeavyWeightFloats = 1'500'000;
// Tiles that all threads take through each phase together, when there are too few to go round.
constexpr int64_t kSharedTiles = 96;
// In tiles: the least width of a thread's own strip of columns; and the unit of a task, which fills
// the matrix kernel's registers.
constexpr int64_t kNarrowestStrip = 4;
constexpr int64_t kFewestTiles = 6;

class WinogradConv : public ConvLayer {
 public:
  explicit WinogradConv(const LayerSpec& spec)
      : ConvLayer(spec),
        winograd_(takes_large_tiles(stage(), spec.weights, threads()) ? kernels().large_winograd
                                                                      : kernels().small_winograd),
        tile_(winograd_.tile),
        patch_(tile_ + 2),
        positions_(patch_ * patch_),
        panels_(cut_into_panels(kernels().widest_panel)) {
    // Doubled planes go last, so that the positions where they are zero can stop short of them.
    const Size kernel{conv().window[kY].kernel, conv().window[kX].kernel};
    for (const bool doubled : {false, true}) {
      for (const Plane& plane : in_planes()) {
        if (plane.doubled != doubled) continue;
        for_each_rectangle(Shape{1, kernel}.area(), {3, 3},
                           [&](Rect taps) { planes_.push_back({plane, taps}); });
      }
    }
    const int64_t doubled_planes = std::ranges::count(planes_, true, &Plane::doubled);
    for (int64_t position = 0; position < positions(); ++position) {
      const bool is_zero = is_zero_when_doubled(tile_, position / patch_) ||
                           is_zero_when_doubled(tile_, position % patch_);
      Position& at = positions_[position];
      at.offset = weight_floats_;
      const int64_t planes = std::ssize(planes_) - (is_zero ? doubled_planes : 0);
      for (int64_t i = 0; i < planes; ++i) at.depth += planes_[i].channels.size();
      weight_floats_ += at.depth * out_vectors() * lanes();
    }
  }

  Traits traits() const override {
    Traits traits = Layer::traits();
    const int64_t pair = planes_.back().doubled ? 2 : 1;
    traits.alignment = {stage().block[kY] * pair, stage().block[kX] * pair};
    traits.granule_rows = stage().block[kY] * tile_;
    traits.ns_per_pixel /= tile_ == 4 ? 3 : 3.5;
    return traits;
  }

  Needs needs() const override {
    return {round_up(weight_floats_, kMaxLanes),
            kEdgeFloats + (must_share() ? 0 : (positions() + 2) * slot_floats(own_tiles())),
            may_share() ? slot_floats(kSharedTiles) * (2 * positions() + 1) : 0};
  }

  void take_memory(float* memory) override {
    weights_ = memory;
    zeros_ = Floats((kSharedTiles * tile_ + 2) * lanes());
  }

  void pack_weights(Team& team) const override {
    const graph::SharedFloats plain = conv().plain_weights();
    team.for_each(std::ssize(panels_), [&](int64_t index, int) { pack(panels_[index], *plain); });
  }

  void run(Rect area, Workspace& workspace) const override {
    const Rect own = own_area(area);
    const Rect valid{stage().input_for(kY, area[kY]), stage().input_for(kX, area[kX])};
    const Grid grid{own, valid, tile_, workspace};
    if (must_share() || (may_share() && 2 * grid.tiles().size() < threads() * own_tiles())) {
      const int64_t rounds = ceil_div(grid.tiles().size(), kSharedTiles);
      for (int64_t round = 0; round < rounds; ++round) {
        run_together(grid, grid.tiles().piece(round, rounds), workspace);
      }
      return;
    }
    // A strip of columns for each thread, as in every layer, keeps most rows in one core's cache.
    const int64_t strips = std::clamp<int64_t>(grid.per_row() / kNarrowestStrip, 1, threads());
    const int64_t most_tiles =
        grid.tiles().size() / grid.per_row() * ceil_div(grid.per_row(), strips);
    const int64_t blocks =
        std::min(round_up(ceil_div(most_tiles, own_tiles()), ceil_div(threads(), strips)),
                 ceil_div(most_tiles, kFewestTiles));
    workspace.team.for_each(strips * blocks, [&](int64_t task, int worker) {
      const Grid strip = grid.strip(task / blocks, strips);
      const auto piece = [&](int64_t index) {
        const Range groups =
            Range{0, ceil_div(strip.tiles().size(), kFewestTiles)}.piece(index, blocks);
        return Range{groups.begin * kFewestTiles, groups.end * kFewestTiles}.within(strip.tiles());
      };
      const Range tiles = piece(task % blocks);
      if (!tiles.empty())
        run_alone(strip, tiles, piece(task % blocks + 1), workspace.workers[worker]);
    });
  }

 private:
  // At the start of each worker's scratch: a patch or a tile that crosses an edge.
  static constexpr int64_t kEdgeFloats = int64_t{kMostPositions} * kMaxLanes;

  // An input plane under one part of the kernel.
  struct Part : Plane {
    Rect taps;
  };

  struct Position {
    int64_t offset = 0;  // Of its weights: [panel][input channel][lane of the panel].
    int64_t depth = 0;
  };

  // The tiles of one step, numbered row by row.
  struct Grid {
    Rect area;
    // Input outside this is read as zero: stale values would spoil a whole tile by their rounding.
    Rect valid;
    int64_t tile;
    const Workspace& workspace;

    int64_t per_row() const { return ceil_div(area[kX].size(), tile); }
    Range tiles() const { return {0, per_row() * ceil_div(area[kY].size(), tile)}; }
    Grid strip(int64_t index, int64_t count) const {
      const Range own = Range{0, per_row()}.piece(index, count);
      const Range columns = Range{own.begin * tile, own.end * tile}.shifted(area[kX].begin);
      return {{area[kY], columns.within(area[kX])}, valid, tile, workspace};
    }

    // visit(area, index of its first tile among `tiles`) for each row that `tiles` has a part of.
    template <class Visit>
    void for_each_run(Range tiles, const Visit& visit) const {
      for (int64_t index = tiles.begin; index < tiles.end;) {
        const auto [row, column] = std::div(index, per_row());
        const int64_t count = std::min(per_row() - column, tiles.end - index);
        const Range rows = Range{0, tile}.shifted(area[kY].begin + row * tile);
        const Range columns = Range{0, count * tile}.shifted(area[kX].begin + column * tile);
        visit(Rect{rows.within(area[kY]), columns.within(area[kX])}, index - tiles.begin);
        index += count;
      }
    }
  };

  // Transformed tiles: [position][plane][tile][lane].
  struct Slots {
    float* data;
    int64_t plane_stride;
    int64_t position_stride;

    float* at(int64_t position, int64_t plane) const {
      return data + position * position_stride + plane * plane_stride;
    }
  };

  int64_t positions() const { return std::ssize(positions_); }

  int64_t own_tiles() const {
    return weight_floats_ > kHeavyWeightFloats ? kHeavyTiles : kLightTiles;
  }
  // Many threads reading heavy weights each for itself would use up the memory's bandwidth.
  bool must_share() const { return threads() > 4 && weight_floats_ > kHeavyWeightFloats; }
  bool may_share() const { return threads() > 1 && weight_floats_ > kHeavyWeightFloats / 16; }

  // The extra line keeps the positions out of each other's cache sets.
  int64_t slot_floats(int64_t tiles) const {
    const int64_t floats = std::max(std::ssize(planes_), out_vectors()) * tiles * lanes();
    return (ceil_div(floats, kMaxLanes) | 1) * kMaxLanes;
  }
  Slots slots(float* data, int64_t tiles) const {
    return {data, tiles * lanes(), slot_floats(tiles)};
  }

  void run_alone(const Grid& grid, Range tiles, Range next_tiles, Worker& worker) const {
    // Each position's products overwrite the inputs of the one before, which are still in L1.
    const Slots products = slots(worker.scratch + kEdgeFloats, tiles.size());
    const Slots inputs = slots(products.at(1, 0), tiles.size());
    for (int64_t plane = 0; plane < std::ssize(planes_); ++plane) {
      transform_in(grid, tiles, plane, inputs, worker);
    }

    worker.prefetch.clear();
    grid.for_each_run(
        tiles, [&](Rect run, int64_t) { prefetch_output(run, grid.workspace, worker.prefetch); });
    grid.for_each_run(next_tiles,
                      [&](Rect run, int64_t) { prefetch_input(run, grid, worker.prefetch); });
    prepare(worker.operand, inputs, tiles.size());
    PrefetchQueue queue =
        worker.prefetch.queue(worker.operand.whole().steps * positions() * std::ssize(panels_));
    for (int64_t position = 0; position < positions(); ++position)
      multiply(position, panels_, worker.operand, products, queue);

    for (int64_t vector = 0; vector < out_vectors(); ++vector) {
      transform_out(grid, tiles, vector, products, worker);
    }
    grid.for_each_run(tiles, [&](Rect run, int64_t) { finish_area(run, grid.workspace.rings); });
  }

  void run_together(const Grid& grid, Range tiles, Workspace& workspace) const {
    const Slots inputs = slots(workspace.shared_scratch, tiles.size());
    const Slots products = slots(inputs.at(positions() + 1, 0), tiles.size());
    Team& team = workspace.team;
    team.for_each(std::ssize(planes_), [&](int64_t plane, int worker) {
      transform_in(grid, tiles, plane, inputs, workspace.workers[worker]);
    });
    Operand& operand = workspace.workers.front().operand;
    prepare(operand, inputs, tiles.size());
    const int64_t panels = std::ssize(panels_);
    team.for_each(positions() * panels, [&](int64_t task, int index) {
      Worker& worker = workspace.workers[index];
      const auto [position, panel] = std::div(task, panels);
      const Range vectors = panels_[panel];
      const Range next_planes = Range{0, std::ssize(planes_)}.piece(panel, panels);
      worker.prefetch.clear();
      worker.prefetch.add(products.at(position, vectors.begin),
                          vectors.size() * products.plane_stride);
      worker.prefetch.add(inputs.at(position + 1, next_planes.begin),
                          next_planes.size() * inputs.plane_stride);
      PrefetchQueue queue = worker.prefetch.queue(operand.whole().steps);
      multiply(position, {&vectors, 1}, operand, products, queue);
    });
    team.for_each(out_vectors(), [&](int64_t vector, int worker) {
      transform_out(grid, tiles, vector, products, workspace.workers[worker]);
    });
    if (stage().finishes.empty()) return;
    const int64_t pieces = std::min<int64_t>(team.size(), tiles.size());
    team.for_each(pieces, [&](int64_t piece, int) {
      grid.for_each_run(tiles.piece(piece, pieces),
                        [&](Rect run, int64_t) { finish_area(run, workspace.rings); });
    });
  }

  void transform_in(const Grid& grid, Range tiles, int64_t plane_index, const Slots& slots,
                    Worker& worker) const {
    const Part& plane = planes_[plane_index];
    const Ring& ring = grid.workspace.rings[plane.stage];
    const int64_t factor = plane.doubled ? 2 : 1;
    const Rect valid{grid.valid[kY].coarser(factor), grid.valid[kX].coarser(factor)};
    const auto transform = plane.doubled ? winograd_.doubled_to : winograd_.to;
    const int64_t side = tile_ / factor + 2;
    grid.for_each_run(tiles, [&](Rect run, int64_t first) {
      const int64_t top =
          floor_div(conv().window[kY].source(run[kY].begin, plane.taps[kY].begin), factor);
      const int64_t left =
          floor_div(conv().window[kX].source(run[kX].begin, plane.taps[kX].begin), factor);
      const graph::Window patch{.kernel = side, .stride = side - 2, .pad_before = -left};
      const Range all{0, ceil_div(run[kX].size(), tile_)};
      const Range inside = patch.outputs_inside(valid[kX]).within(all);
      for (int64_t tile = 0; tile < all.end;) {
        const bool is_inside = inside.contains(tile);
        TileRun part{{},
                     is_inside ? inside.size() : 1,
                     slots.at(0, plane_index) + (first + tile) * lanes(),
                     slots.position_stride};
        for (int64_t i = 0; i < side; ++i) {
          if (!valid[kY].contains(top + i)) {
            part.rows[i] = zeros_.data();
          } else if (is_inside) {
            part.rows[i] = ring.at(top + i, plane.index, patch.source(tile, 0));
          } else {
            part.rows[i] = worker.scratch + i * side * lanes();
            gather(ring.at(top + i, plane.index, valid[kX].begin), valid[kX], patch.source(tile, 0),
                   1, side, part.rows[i]);
          }
        }
        transform(part);
        tile += part.tiles;
      }
    });
  }

  // Selects the channels of the positions where doubled planes are zero.
  void prepare(Operand& operand, const Slots& inputs, int64_t tiles) const {
    operand.clear();
    for (int64_t i = 0; i < std::ssize(planes_); ++i)
      operand.add({inputs.at(0, i), planes_[i].channels.size()});
    operand.divide(
        kernels(), tiles, ceil_div(out_vectors(), std::ssize(panels_)),
        reads_zeros() ? std::optional(positions() * inputs.position_stride) : std::nullopt);
    operand.select({0, positions_[kZeroWhenDoubled].depth});
  }

  float* weights_at(int64_t position, Range panel) const {
    return weights_ + positions_[position].offset +
           positions_[position].depth * panel.begin * lanes();
  }

  void multiply(int64_t position, std::span<const Range> panels, const Operand& operand,
                const Slots& products, PrefetchQueue& queue) const {
    const bool is_whole = positions_[position].depth == operand.whole().depth;
    Product product = is_whole ? operand.whole() : operand.selected();
    product.offset = position * products.position_stride;
    product.out_stride = lanes();
    product.prefetch = &queue;
    for (const Range panel : panels) {
      product.weights = weights_at(position, panel);
      product.vectors = panel.size();
      for (int64_t v = 0; v < panel.size(); ++v)
        product.out[v] = products.at(position, panel.begin + v);
      kernels().multiply(product);
    }
  }

  void transform_out(const Grid& grid, Range tiles, int64_t vector, const Slots& slots,
                     Worker& worker) const {
    const Ring& ring = out_ring(grid.workspace.rings);

    grid.for_each_run(tiles, [&](Rect run, int64_t first) {
      const int64_t rows = run[kY].size();
      const int64_t whole = rows == tile_ ? run[kX].size() / tile_ : 0;
      TileRun part{{}, whole, slots.at(0, vector) + first * lanes(), slots.position_stride};
      for (int64_t i = 0; i < rows; ++i) {
        part.rows[i] = out_at(ring, vector, run[kY].begin + i, run[kX].begin);
      }
      winograd_.from(part, out_stride(), bias(vector), slope(vector));

      for (int64_t x = whole * tile_; x < run[kX].size(); x += tile_) {
        TileRun edge{{}, 1, part.transformed + x / tile_ * lanes(), slots.position_stride};
        for (int64_t i = 0; i < tile_; ++i) edge.rows[i] = worker.scratch + i * tile_ * lanes();
        winograd_.from(edge, lanes(), bias(vector), slope(vector));
        for (int64_t i = 0; i < rows; ++i) {
          kernels().copy(edge.rows[i], lanes(), part.rows[i] + x * out_stride(), out_stride(),
                         std::min(tile_, run[kX].size() - x));
        }
      }
    });
  }

  void prefetch_input(Rect run, const Grid& grid, PrefetchList& list) const {
    const Rect area = stage_area(run);
    for (size_t i = 0; i < stage().sources.size(); ++i) {
      const Read rows = stage().read(i, kY, area[kY]);
      list.add(grid.workspace.rings[rows.stage], {rows.range, stage().read(i, kX, area[kX]).range});
    }
  }

  // One lane of a part's 3x3 filter, from the whole kernel's.
  void take_taps(const float* filter, Rect taps, float gain, int64_t lane,
                 std::array<PanelRow, 9>& to) const {
    const int64_t width = conv().window[kX].kernel;
    for (int64_t i = 0; i < taps[kY].size(); ++i) {
      for (int64_t j = 0; j < taps[kX].size(); ++j)
        to[3 * i + j][lane] = gain * filter[(taps[kY].begin + i) * width + taps[kX].begin + j];
    }
  }

  void pack(Range panel, const std::vector<float>& plain) const {
    const int64_t width = panel.size() * lanes();
    const int64_t inputs = in_planes().back().channels.end;
    std::vector<const ConvChannel*> channels(width);
    for (int64_t lane = 0; lane < width; ++lane) {
      channels[lane] = channel_at(panel.begin * lanes() + lane);
    }
    std::array<PanelRow, kMostPositions> transformed{};
    int64_t row = 0;
    for (const Part& plane : planes_) {
      std::array<PanelRow, 9> filters{};
      for (int64_t input = plane.channels.begin; input < plane.channels.end; ++input, ++row) {
        for (int64_t lane = 0; lane < width; ++lane) {
          if (channels[lane] == nullptr) continue;
          take_taps(&plain[(channels[lane]->filter * inputs + input) * conv().taps()], plane.taps,
                    channels[lane]->gain, lane, filters);
        }
        transform_filters(filters, patch_, transformed);
        for (int64_t position = 0; position < positions(); ++position) {
          if (row >= positions_[position].depth) continue;
          std::copy_n(transformed[position].begin(), width,
                      weights_at(position, panel) + row * width);
        }
      }
    }
  }

  const Winograd& winograd_;
  int64_t tile_;
  int64_t patch_;
  std::vector<Position> positions_;
  std::vector<Part> planes_;
  std::vector<Range> panels_;
  int64_t weight_floats_ = 0;
  float* weights_ = nullptr;
  Floats zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_winograd_conv(const LayerSpec& spec) {
  return std::make_unique<WinogradConv>(spec);
}

}  // namespace flatout::stream::cpu
