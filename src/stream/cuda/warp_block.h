#pragma once

#include "stream/cuda/tile_loader.h"
#include "stream/cuda/tile_sums.h"
#include "stream/cuda/warp_products.h"

// A thread block of our own convolution, from Ampere on: all warps copy, and each multiplies by
// itself. Tests compile the same for the host.
namespace flatout::stream::cuda {
// Shared memory has addresses of 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

template <class Products, class TileOf, int kBlocksOf>
class WarpBlock {
 public:
  using Tile = TileOf;
  static constexpr int kThreads = kLanes * Tile::kWarps;
  static constexpr int kBlocksAtOnce = kBlocksOf;
  static constexpr int kChunk = 2 * Tile::kPlane + Tile::kGroups * Tile::kGroupWeights;
  // The least that any GPU from Ampere on allows.
  static constexpr int kMostBytes = 99 << 10;
  static constexpr int kSlots = std::min(Tile::kSide == 1 ? 4 : 3, kMostBytes / 16 / kChunk);
  static constexpr int kBytes = kSlots * kChunk * 16;

  // Copies run ahead of the arithmetic, from one tile into the next.
  __device__ static void run(const Convolve& task, const Tiles<Tile>& tiles, uint4* shared) {
    Loader loader(task, tiles);
    for (int slot = 0; slot + 1 < kSlots; ++slot) fetch(task, loader, shared + slot * kChunk);
    int slot = 0;
    for (int tile = block_index(); tile < tiles.count; tile += block_count()) {
      Result sums(task, tiles, tile);
      for (int chunk = 0; chunk < task.chunks; ++chunk) {
        await_copies<kSlots - 2>();
        await_block();
        fetch(task, loader, shared + (slot == 0 ? kSlots - 1 : slot - 1) * kChunk);
        multiply(shared + slot * kChunk, sums);
        slot = slot + 1 == kSlots ? 0 : slot + 1;
      }
      sums.deliver();
    }
  }

 private:
  using Loader = TileLoader<typename Products::Element, Tile, kThreads>;
  using Result = TileSums<typename Products::Element, Tile>;

  __device__ static void fetch(const Convolve& task, Loader& loader, uint4* chunk) {
    if (loader.has_more()) {
      loader.fetch_pixels(chunk);
#pragma unroll
      for (int group = 0; group < Tile::kGroups; ++group) {
        const uint4* from = loader.weights(task.weights, group);
        uint4* to = chunk + 2 * Tile::kPlane + group * Tile::kGroupWeights;
#pragma unroll
        for (int start = 0; start < Tile::kGroupWeights; start += kThreads) {
          const int i = start + thread_index() % kThreads;
          if (i < Tile::kGroupWeights) start_copy(to + i, from + i, true);
        }
      }
      loader.advance();
    }
    end_batch_of_copies();
  }

  // A row of inputs is loaded once for each column of the kernel, and serves all of its rows.
  __device__ static void multiply(const uint4* chunk, Result& sums) {
    constexpr int kSide = Tile::kSide;
    const uint4* pixels = Tile::first_input(chunk);
    const uint4* weights = chunk + 2 * Tile::kPlane +
                           Tile::warp_corner().group * Tile::kGroupWeights +
                           lane() / 16 * Tile::kMatrixWeights + lane() % 16;
#pragma unroll(Products::kSumsApart ? 1 : kSide)
    for (int column = 0; column < kSide; ++column) {
      std::array<std::array<decltype(Products::prepare(Words<2>{})), kMatrices>, kSide> filters{};
#pragma unroll
      for (int i = 0; i < 2 * kSide; ++i) {
        const int matrix = i % 2 * 2;
        const Words<4> pair = load_matrices(weights + matrix * Tile::kMatrixWeights +
                                            (i / 2 * kSide + column) * kTapWeights);
        filters[i / 2][matrix] = Products::prepare(Words<2>{pair[0], pair[1]});
        filters[i / 2][matrix + 1] = Products::prepare(Words<2>{pair[2], pair[3]});
      }
      std::array<decltype(Products::prepare(Words<4>{})), kSide> inputs{};
#pragma unroll
      for (int row = 1 - kSide; row < Tile::kWarpRows; ++row) {
        const int last = row + kSide - 1;
        inputs[last % kSide] =
            Products::prepare(load_matrices(pixels + last * Tile::kInputColumns + column));
        if (row < 0) continue;
        typename Result::Row part{};
        auto& total = Products::kSumsApart ? part : sums.rows()[row];
#pragma unroll
        for (int i = 0; i < kSide * kMatrices; ++i)
          Products::add(total[i % kMatrices], inputs[(row + i / kMatrices) % kSide],
                        filters[i / kMatrices][i % kMatrices]);
        if (Products::kSumsApart) sums.add(row, part);
      }
    }
  }
};

// Calls visit(Block{}) for one of the first kWarpTilings.
template <class Visit>
void with_warp_block(const Convolve& task, ElementType element, int tiling, const Visit& visit) {
  with_products(task, element, [&]<int kSide, class Products>(Products) {
    static_assert(kWarpTilings == 6);
    if (tiling == 0) visit(WarpBlock<Products, TileShape<kSide, 8, 1, 2, 2, 1>, 2>{});
    if (tiling == 1) visit(WarpBlock<Products, TileShape<kSide, 8, 1, 4, 1, 1>, 2>{});
    if (tiling == 2) visit(WarpBlock<Products, TileShape<kSide, 8, 1, 4, 2, 1>, 1>{});
    if (tiling == 3) visit(WarpBlock<Products, TileShape<kSide, 4, 2, 2, 2, 1>, 2>{});
    if (tiling == 4) visit(WarpBlock<Products, TileShape<kSide, 4, 2, 2, 1, 1>, 3>{});
    if (tiling == 5) visit(WarpBlock<Products, TileShape<kSide, 4, 2, 1, 2, 1>, 2>{});
  });
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
}  // namespace flatout::stream::cuda
