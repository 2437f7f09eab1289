#pragma once

#include "stream/cuda/bodies.h"
#include "stream/cuda/tensor_cores.h"
#include "stream/cuda/warp_products.h"

// What one thread block of our own convolution does. Tests compile the same for the host.
namespace flatout::stream::cuda {

inline constexpr int kWarpColumns = 16;
inline constexpr int kMatrices = kGroupOutputs / 8;

// A warp makes some rows of 16 pixels for one group. A thread block has warps down, across and for
// several groups, and holds a few chunks of its tile in shared memory, counted in units of 16
// bytes.
template <int kSideOf, int kRowsOf, int kDown, int kAcross, int kGroupsOf, int kBlocksOf>
struct Tiling {
  static constexpr int kSide = kSideOf;
  static constexpr int kWarpRows = kRowsOf;
  static constexpr int kWarpsAcross = kAcross;
  static constexpr int kGroups = kGroupsOf;
  static constexpr int kBlocksAtOnce = kBlocksOf;
  static constexpr int kThreads = kLanes * kDown * kAcross * kGroups;
  static constexpr int kRows = kDown * kWarpRows;
  static constexpr int kColumns = kAcross * kWarpColumns;

  static constexpr int kInputColumns = kColumns + kSide - 1;
  static constexpr int kInputPixels = (kRows + kSide - 1) * kInputColumns;
  // Each half of a chunk has a plane, and the two start in different banks.
  static constexpr int kPlane = (kInputPixels + 3) / 8 * 8 + 4;
  static constexpr int kGroupWeights = kSide * kSide * 2 * kLanes;
  static constexpr int kChunk = 2 * kPlane + kGroups * kGroupWeights;
  // The least that any GPU from Ampere on allows.
  static constexpr int kMostBytes = 99 << 10;
  static constexpr int kChunksHeld = std::min(kSide == 1 ? 4 : 3, kMostBytes / 16 / kChunk);
  static constexpr int kBytes = kChunksHeld * kChunk * 16;
};

// The tiles of one launch. Those that share their inputs come one after the other.
struct Tiles {
  int top, left, bottom, right;
  int across, deep, count;
};

template <class Tile>
Tiles tiles_of(const Convolve& task, Rect area) {
  const auto across = static_cast<int>(ceil_div(area[kX].size(), Tile::kColumns));
  const auto deep = static_cast<int>(ceil_div(task.groups, Tile::kGroups));
  return {static_cast<int>(area[kY].begin),
          static_cast<int>(area[kX].begin),
          static_cast<int>(area[kY].end),
          static_cast<int>(area[kX].end),
          across,
          deep,
          static_cast<int>(ceil_div(area[kY].size(), Tile::kRows)) * across * deep};
}

struct Corner {
  int y, x, group;
};

template <class Products, class Tile>
class Block {
 public:
  __device__ Block(const Convolve& task, const Tiles& tiles, uint4* shared)
      : task_(task), tiles_(tiles), shared_(shared) {}

  // Copies run ahead of the arithmetic, from one tile into the next.
  __device__ void run() {
    for (int slot = 0; slot + 1 < Tile::kChunksHeld; ++slot) fetch_next(slot);
    int slot = 0;
    for (int tile = block_index(); tile < tiles_.count; tile += block_count()) {
      Corner own = corner_of(tile);
      own = {own.y + warp_row(), own.x + warp_column(), own.group + warp_group()};
      start_with_bias(std::min(own.group, task_.groups - 1));
      for (int chunk = 0; chunk < task_.chunks; ++chunk) {
        await_copies<Tile::kChunksHeld - 2>();
        await_block();
        fetch_next(slot == 0 ? Tile::kChunksHeld - 1 : slot - 1);
        multiply(shared_ + slot * Tile::kChunk);
        slot = slot + 1 == Tile::kChunksHeld ? 0 : slot + 1;
      }
      deliver(own);
    }
  }

 private:
  using Element = typename Products::Element;
  using RowSums = std::array<Sums, kMatrices>;

  __device__ static int lane() { return static_cast<int>(thread_index() % kLanes); }
  __device__ static unsigned warp() { return thread_index() / kLanes; }
  __device__ static int warp_group() { return static_cast<int>(warp() % Tile::kGroups); }
  __device__ static int warp_column() {
    return static_cast<int>(warp() / Tile::kGroups % Tile::kWarpsAcross) * kWarpColumns;
  }
  __device__ static int warp_row() {
    return static_cast<int>(warp() / Tile::kGroups / Tile::kWarpsAcross) * Tile::kWarpRows;
  }

  __device__ Corner corner_of(unsigned tile) const {
    const unsigned place = tile / tiles_.deep;
    return {tiles_.top + static_cast<int>(place / tiles_.across) * Tile::kRows,
            tiles_.left + static_cast<int>(place % tiles_.across) * Tile::kColumns,
            static_cast<int>(tile % tiles_.deep) * Tile::kGroups};
  }

  __device__ void fetch_next(int slot) {
    if (next_.tile < tiles_.count) {
      if (next_.chunk == 0) next_.corner = corner_of(next_.tile);
      const Convolve::Source& source = task_.sources[next_.source];
      const int units = static_cast<int>(source.view.packs * sizeof(Pack<Element>) / 16);
      fetch_pixels(shared_ + slot * Tile::kChunk, source, units);
      fetch_weights(shared_ + slot * Tile::kChunk + 2 * Tile::kPlane);
      next_.unit += 2;
      if (next_.unit >= units) {
        next_.unit = 0;
        ++next_.source;
      }
      if (++next_.chunk == task_.chunks) next_ = {next_.tile + block_count()};
    }
    end_batch_of_copies();
  }

  __device__ void fetch_pixels(uint4* planes, const Convolve::Source& source, int units) const {
    const int half = lane() % 2;
    const int shift = source.is_doubled ? 1 : 0;
    const int top = next_.corner.y - static_cast<int>(task_.padding[kY]);
    const int left = next_.corner.x - static_cast<int>(task_.padding[kX]);
    const auto is_inside = [](int at, Range range) {
      return static_cast<unsigned>(at - static_cast<int>(range.begin)) <
             static_cast<unsigned>(range.size());
    };
    const auto width = static_cast<unsigned>(source.view.width);
    const unsigned origin = static_cast<unsigned>(source.view.origin[kY]) * width +
                            static_cast<unsigned>(source.view.origin[kX]);
    const uint4* first = static_cast<const uint4*>(source.view.data) + next_.unit + half;
#pragma unroll
    for (int start = 0; start < Tile::kInputPixels; start += Tile::kThreads / 2) {
      const unsigned pixel = start + thread_index() % Tile::kThreads / 2;
      if (pixel >= Tile::kInputPixels) break;
      const int y = top + static_cast<int>(pixel / Tile::kInputColumns);
      const int x = left + static_cast<int>(pixel % Tile::kInputColumns);
      // Without branches.
      // NOLINTNEXTLINE(clang-diagnostic-bitwise-instead-of-logical)
      const bool reads = is_inside(y, task_.valid[kY]) & is_inside(x, task_.valid[kX]) &
                         (next_.unit + half < units);
      const unsigned index = (y >> shift) * width + (x >> shift) - origin;
      start_copy(planes + half * Tile::kPlane + pixel,
                 first + uint64_t{index} * static_cast<unsigned>(units), reads);
    }
  }

  __device__ void fetch_weights(uint4* to) const {
#pragma unroll
    for (int group = 0; group < Tile::kGroups; ++group, to += Tile::kGroupWeights) {
      const int slab =
          std::min(next_.corner.group + group, task_.groups - 1) * task_.chunks + next_.chunk;
      const uint4* from =
          static_cast<const uint4*>(task_.weights) + int64_t{slab} * Tile::kGroupWeights;
#pragma unroll
      for (int start = 0; start < Tile::kGroupWeights; start += Tile::kThreads) {
        const int i = start + thread_index() % Tile::kThreads;
        if (i < Tile::kGroupWeights) start_copy(to + i, from + i, true);
      }
    }
  }

  // A thread has one pack of the group, for two pixels in each row.
  __device__ float& sum(int row, int pixel, int channel) {
    return sums_[row][channel / 2][pixel * 2 + channel % 2];
  }
  __device__ static int pack_of(int group) { return group * (kGroupOutputs / kPack) + lane() % 4; }
  __device__ static Values constants(const float* values, int group) {
    return Pack<float>(reinterpret_cast<const Pack<float>*>(values)[pack_of(group)]).lanes;
  }
  template <class Visit>
  __device__ static void for_pixels(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 2 * Tile::kWarpRows; ++i) visit(i / 2, i % 2);
  }

  __device__ void start_with_bias(int group) {
    const Values bias = constants(task_.bias, group);
    for_pixels([&](int row, int pixel) {
      for (int i = 0; i < kPack; ++i) sum(row, pixel, i) = bias[i];
    });
  }

  // A row of inputs is loaded once for each column of the kernel, and serves all of its rows.
  __device__ void multiply(const uint4* chunk) {
    constexpr int kSide = Tile::kSide;
    const uint4* pixels = chunk + lane() / 16 * Tile::kPlane + warp_row() * Tile::kInputColumns +
                          warp_column() + lane() % 16;
    const uint4* weights = chunk + 2 * Tile::kPlane + warp_group() * Tile::kGroupWeights + lane();
#pragma unroll(Products::kSumsApart ? 1 : kSide)
    for (int column = 0; column < kSide; ++column) {
      std::array<std::array<decltype(Products::prepare(Words<2>{})), kMatrices>, kSide> filters{};
#pragma unroll
      for (int i = 0; i < 2 * kSide; ++i) {
        const int place = (column * 2 * kSide + i) * kLanes;
        const uint4 pair = weights[place];
        filters[i / 2][i % 2 * 2] = Products::prepare(Words<2>{pair.x, pair.y});
        filters[i / 2][i % 2 * 2 + 1] = Products::prepare(Words<2>{pair.z, pair.w});
      }
      std::array<decltype(Products::prepare(Words<4>{})), kSide> inputs{};
#pragma unroll
      for (int row = 1 - kSide; row < Tile::kWarpRows; ++row) {
        const int last = row + kSide - 1;
        inputs[last % kSide] =
            Products::prepare(load_pixels(pixels + last * Tile::kInputColumns + column));
        if (row < 0) continue;
        RowSums part = Products::kSumsApart ? RowSums{} : sums_[row];
#pragma unroll
        for (int i = 0; i < kSide * kMatrices; ++i)
          Products::add(part[i % kMatrices], inputs[(row + i / kMatrices) % kSide],
                        filters[i / kMatrices][i % kMatrices]);
#pragma unroll
        for (int i = 0; i < 4 * kMatrices; ++i) {
          float& total = sums_[row][i / 4][i % 4];
          total = Products::kSumsApart ? total + part[i / 4][i % 4] : part[i / 4][i % 4];
        }
      }
    }
  }

  __device__ void deliver(Corner own) {
    const auto packs = static_cast<unsigned>(task_.to.packs);
    const auto block_rows = static_cast<unsigned>(task_.block[kY]);
    const auto block_columns = static_cast<unsigned>(task_.block[kX]);
    const unsigned phase = pack_of(own.group) / packs;
    if (phase >= block_rows * block_columns) return;
    own.x += lane() / 4;
    const unsigned y = own.y * block_rows + phase / block_columns;
    const unsigned x = own.x * block_columns + phase % block_columns;
    const Place first{y, x, pack_of(own.group) % packs};
    const auto for_packs = [&](const View& view, const auto& visit) {
      Pack<Element>* const start = &pack_at<Element>(view, first);
      const int64_t down = view.width * packs * block_rows;
      const int64_t across = int64_t{8} * block_columns * packs;
      for_pixels([&](int row, int pixel) {
        if (own.y + row < tiles_.bottom && own.x + 8 * pixel < tiles_.right)
          visit(row, pixel, start[row * down + pixel * across]);
      });
    };

    const Values slope = constants(task_.slope, own.group);
    for_pixels([&](int row, int pixel) {
      for (int i = 0; i < kPack; ++i)
        sum(row, pixel, i) = apply(graph::Function::kPRelu, sum(row, pixel, i), slope[i]);
    });
    // Apart from the stores, which would make each load wait for the one before.
    if (task_.addend.data != nullptr) {
      for_packs(task_.addend, [&](int row, int pixel, const Pack<Element> pack) {
        for (int i = 0; i < kPack; ++i) sum(row, pixel, i) += static_cast<float>(pack.lanes[i]);
      });
    }
    float largest = 0;  // NOLINT(misc-const-correctness): only fp16 can overflow.
    for_packs(task_.to, [&](int row, int pixel, Pack<Element>& to) {
      Values values;
      for (int i = 0; i < kPack; ++i) {
        values[i] = sum(row, pixel, i);
        if constexpr (std::is_same_v<Element, __half>) largest = fmaxf(largest, fabsf(values[i]));
      }
      to = rounded<Element>(values);
    });
    if (!is_finite(static_cast<Element>(largest))) *task_.overflow = 1;
  }

  // The chunk that is fetched next.
  struct Cursor {
    int tile = block_index();
    int chunk = 0;
    int source = 0;
    int unit = 0;
    Corner corner{};
  };

  const Convolve& task_;
  const Tiles& tiles_;
  uint4* shared_;
  Cursor next_;
  std::array<RowSums, Tile::kWarpRows> sums_;
};

// Calls visit(Products{}, Tile{}) for the kernel that does this task.
template <class Visit>
void with_kernel(const Convolve& task, ElementType element, int tiling, const Visit& visit) {
  const auto with_tiling = [&]<int kSide>(auto products) {
    static_assert(kTilings == 6);
    if (tiling == 0) visit(products, Tiling<kSide, 8, 1, 2, 2, 2>{});
    if (tiling == 1) visit(products, Tiling<kSide, 8, 1, 4, 1, 2>{});
    if (tiling == 2) visit(products, Tiling<kSide, 8, 1, 4, 2, 1>{});
    if (tiling == 3) visit(products, Tiling<kSide, 4, 2, 2, 2, 2>{});
    if (tiling == 4) visit(products, Tiling<kSide, 4, 2, 2, 1, 3>{});
    if (tiling == 5) visit(products, Tiling<kSide, 4, 2, 1, 2, 2>{});
  };
  const auto with_side = [&](auto products) {
    task.side == 1 ? with_tiling.template operator()<1>(products)
                   : with_tiling.template operator()<3>(products);
  };
  if (element == ElementType::kFloat16) return with_side(HalfProducts<__half>{});
  if (element == ElementType::kBfloat16) return with_side(HalfProducts<__nv_bfloat16>{});
  task.keeps_fp32 ? with_side(Fp32Products{}) : with_side(Tf32Products{});
}

}  // namespace flatout::stream::cuda
