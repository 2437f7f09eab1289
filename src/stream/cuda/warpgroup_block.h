#pragma once

#include "stream/cuda/tile_loader.h"
#include "stream/cuda/tile_sums.h"
#include "stream/cuda/warp_products.h"
#include "stream/cuda/warpgroup_instructions.h"

// A thread block of our own convolution on Hopper. One warpgroup copies chunks into a ring of
// slots. Two others multiply, each at its own pace, so that one has the tensor cores while the
// other loads or stores. Tests compile the same for the host.
namespace flatout::stream::cuda {
// Shared memory has addresses of 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

template <class Products, class TileOf>
class WarpgroupBlock {
 public:
  using Tile = TileOf;
  static_assert(Tile::kWarps == 8 && Tile::kWarpsDeep == 1);
  static constexpr int kThreads = 3 * kWarpgroupThreads;
  static constexpr int kWeights = Tile::kGroups * Tile::kGroupWeights;
  static constexpr int kChunk = 2 * Tile::kPlane + (Products::kSumsApart ? 2 : 1) * kWeights;
  static constexpr int kMostBytes = 226 << 10;
  // A power of two is most often a multiple of a layer's chunks.
  static constexpr int kSlots = std::bit_floor<unsigned>(std::min(8, kMostBytes / 16 / kChunk));
  static constexpr int kBytes = kSlots * (kChunk * 16 + 2 * static_cast<int>(sizeof(Barrier)));

  __device__ static void run(const Convolve& task, const Tiles<Tile>& tiles, uint4* shared) {
    if (const Slot slot{shared, thread_index()}; slot.turn < kSlots) {
      set_up(slot.filled(), kWarpgroupThreads);
      set_up(slot.emptied(), Tile::kWarps);
    }
    await_block();
    if (thread_index() >= 2 * kWarpgroupThreads) {
      keep_few_registers();
      copy(task, tiles, {shared});
    } else {
      take_many_registers();
      compute(task, tiles, {shared});
    }
  }

 private:
  using Element = typename Products::Element;
  using Result = TileSums<Element, Tile>;
  using Inputs = std::array<Words<4>, Tile::kWarpRows + Tile::kSide - 1>;

  struct Slot {
    uint4* shared;
    unsigned turn = 0;

    __device__ uint4* chunk() const { return shared + turn % kSlots * kChunk; }
    __device__ Barrier* filled() const {
      return reinterpret_cast<Barrier*>(shared + kSlots * kChunk) + turn % kSlots;
    }
    __device__ Barrier* emptied() const { return filled() + kSlots; }
    __device__ int parity() const { return static_cast<int>(turn / kSlots % 2); }
  };

  __device__ static void copy(const Convolve& task, const Tiles<Tile>& tiles, Slot slot) {
    const bool weights_stay = tiles.deep == 1 && kSlots % task.chunks == 0;
    for (TileLoader<Element, Tile, kWarpgroupThreads> loader(task, tiles); loader.has_more();
         loader.advance(), ++slot.turn) {
      await_phase(slot.emptied(), 1 - slot.parity());
      const auto group = static_cast<int>(thread_index() % kWarpgroupThreads);
      if (group < Tile::kGroups && (slot.turn < kSlots || !weights_stay)) {
        const auto fetch = [&](const void* all, int offset) {
          start_bulk_copy(slot.chunk() + 2 * Tile::kPlane + offset + group * Tile::kGroupWeights,
                          loader.weights(all, group), Tile::kGroupWeights, slot.filled());
        };
        fetch(Products::kSumsApart ? task.rounded_weights : task.weights, 0);
        if (Products::kSumsApart) fetch(task.corrections, kWeights);
      }
      loader.fetch_pixels(slot.chunk());
      arrive_after_copies(slot.filled());
    }
    end_batch_of_copies();
    await_copies<0>();
  }

  __device__ static void compute(const Convolve& task, const Tiles<Tile>& tiles, Slot slot) {
    for (int tile = block_index(); tile < tiles.count; tile += block_count()) {
      Result sums(task, tiles, tile);
      for (int chunk = 0; chunk < task.chunks; ++chunk, ++slot.turn) {
        await_phase(slot.filled(), slot.parity());
        multiply(Tile::first_input(slot.chunk()), slot.chunk() + 2 * Tile::kPlane, sums);
        if (lane() == 0) arrive(slot.emptied());
      }
      sums.deliver();
    }
  }

  // A row of inputs is loaded once for each column of the kernel, and serves all of its rows.
  __device__ static void multiply(const uint4* pixels, const uint4* weights, Result& sums)
    requires(!Products::kSumsApart)
  {
    // Where registers allow, a column is loaded while the one before is multiplied.
    constexpr int kAhead = Tile::kWarpRows <= 4 ? 1 : 0;
    pin_all(sums.rows());
#pragma unroll
    for (int column = 0; column < Tile::kSide; ++column) {
      Inputs inputs;
#pragma unroll
      for (size_t row = 0; row < inputs.size(); ++row)
        inputs[row] = Products::prepare(load_matrices(pixels + row * Tile::kInputColumns + column));
      pin_all(inputs);
      start_column<Element, true>(sums.rows(), inputs, weights + column * kTapWeights);
      if (column + 1 < Tile::kSide) await_products<kAhead>();
    }
    await_products<0>();
    pin_all(sums.rows());
  }

  __device__ static void multiply(const uint4* pixels, const uint4* weights, Result& sums)
    requires(Products::kSumsApart)
  {
#pragma unroll 1
    for (int column = 0; column < Tile::kSide; ++column, weights += kTapWeights) {
      Inputs rounded;
      Inputs rests;
#pragma unroll
      for (size_t row = 0; row < rounded.size(); ++row) {
        const auto split =
            Products::prepare(load_matrices(pixels + row * Tile::kInputColumns + column));
        rounded[row] = split.rounded;
        rests[row] = split.rest_and_whole;
      }
      pin_all(rounded);
      pin_all(rests);
      typename Result::Rows parts;
      start_column<__nv_bfloat16, false>(parts, rests, weights + kWeights);
      start_column<float, true>(parts, rounded, weights);
      await_products<0>();
      pin_all(parts);
#pragma unroll
      for (int row = 0; row < Tile::kWarpRows; ++row) sums.add(row, parts[row]);
    }
  }

  template <class Operand, bool kAdds>
  __device__ static void start_column(typename Result::Rows& sums, const Inputs& inputs,
                                      const uint4* weights) {
    begin_products();
#pragma unroll
    for (int i = 0; i < Tile::kSide * Tile::kWarpRows; ++i) {
      const int down = i / Tile::kWarpRows;
      const int row = i % Tile::kWarpRows;
      const uint4* tap = weights + down * Tile::kSide * kTapWeights;
      down > 0
          ? start_product<Operand, true>(sums[row], inputs[row + down], tap, Tile::kMatrixWeights)
          : start_product<Operand, kAdds>(sums[row], inputs[row], tap, Tile::kMatrixWeights);
    }
    end_batch_of_products();
  }

  template <class Value>
  __device__ static void pin_all(Value& values) {
    if constexpr (std::is_arithmetic_v<Value>) {
      pin(values);
    } else {
#pragma unroll
      for (size_t i = 0; i < values.size(); ++i) pin_all(values[i]);
    }
  }
};

// Calls visit(Block{}) for one of the tilings from kWarpTilings on.
template <class Visit>
void with_warpgroup_block(const Convolve& task, ElementType element, int tiling,
                          const Visit& visit) {
  with_products(task, element, [&]<int kSide, class Products>(Products) {
    // The sums take 128 registers, or half of those and as many for their parts.
    constexpr int kCells = Products::kSumsApart ? 4 : 8;
    static_assert(kTilings == kWarpTilings + 3);
    if (tiling == kWarpTilings)
      visit(WarpgroupBlock<Products, TileShape<kSide, kCells, 2, 4, 1, 1>>{});
    if (tiling == kWarpTilings + 1)
      visit(WarpgroupBlock<Products, TileShape<kSide, kCells / 2, 2, 4, 2, 2>>{});
    if (tiling == kWarpTilings + 2)
      visit(WarpgroupBlock<Products, TileShape<kSide, 2, 4, 2, kCells / 2, kCells / 2>>{});
  });
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
}  // namespace flatout::stream::cuda
