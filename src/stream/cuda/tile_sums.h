#pragma once

#include "stream/cuda/bodies.h"
#include "stream/cuda/tile_shape.h"

namespace flatout::stream::cuda {

// One thread's part of a tile's result: a pack of each group, for two pixels in each row.
template <class Element, class Tile>
class TileSums {
 public:
  using Row = std::array<Sums, Tile::kGroupsEach * kMatrices>;
  using Rows = std::array<Row, Tile::kWarpRows>;

  // They start as the bias.
  __device__ TileSums(const Convolve& task, const Tiles<Tile>& tiles, int tile)
      : task_(task), tiles_(tiles), own_(tiles.corner_of(tile)) {
    const Corner warp = Tile::warp_corner();
    own_ = {own_.y + warp.y, own_.x + warp.x + lane() / 4, own_.group + warp.group};
#pragma unroll
    for (int group = 0; group < Tile::kGroupsEach; ++group) {
      const Values bias = constants(task.bias, std::min(own_.group + group, task.groups - 1));
      for_pixels([&](int row, int pixel) {
        for (int i = 0; i < kPack; ++i) sum(group, row, pixel, i) = bias[i];
      });
    }
  }

  __device__ Rows& rows() { return rows_; }

  __device__ void add(int row, const Row& part) {
#pragma unroll
    for (size_t i = 0; i < 4 * part.size(); ++i) rows_[row][i / 4][i % 4] += part[i / 4][i % 4];
  }

  __device__ void deliver() {
#pragma unroll
    for (int group = 0; group < Tile::kGroupsEach; ++group) deliver(group);
  }

 private:
  __device__ float& sum(int group, int row, int pixel, int channel) {
    return rows_[row][group * kMatrices + channel / 2][pixel * 2 + channel % 2];
  }
  __device__ static int pack_of(int group) { return group * (kGroupOutputs / kPack) + lane() % 4; }
  __device__ static Values constants(const float* values, int group) {
    return Pack<float>(reinterpret_cast<const Pack<float>*>(values)[pack_of(group)]).lanes;
  }
  __device__ static void store_if(bool stores, Pack<Element>* to, const Pack<Element>& pack) {
    std::array<uint4, sizeof(pack) / 16> units;
    memcpy(&units, &pack, sizeof(pack));
    for (size_t i = 0; i < units.size(); ++i)
      cuda::store_if(stores, reinterpret_cast<uint4*>(to) + i, units[i]);
  }
  template <class Visit>
  __device__ static void for_pixels(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 2 * Tile::kWarpRows; ++i) visit(i / 2, i % 2);
  }

  __device__ void deliver(int group) {
    const auto packs = static_cast<unsigned>(task_.to.packs);
    const auto block_rows = static_cast<unsigned>(task_.block[kY]);
    const auto block_columns = static_cast<unsigned>(task_.block[kX]);
    const unsigned pack = pack_of(own_.group + group);
    const unsigned phase = pack / packs;
    if (phase >= block_rows * block_columns) return;
    const unsigned y = own_.y * block_rows + phase / block_columns;
    const unsigned x = own_.x * block_columns + phase % block_columns;
    const Place first{y, x, pack % packs};
    // Only the access itself is conditional, which takes no branch.
    const auto for_packs = [&](const View& view, const auto& visit) {
      Pack<Element>* const start = &pack_at<Element>(view, first);
      const unsigned down = static_cast<unsigned>(view.width) * packs * block_rows;
      const unsigned across = 8 * block_columns * packs;
      for_pixels([&](int row, int pixel) {
        const bool is_inside = row < tiles_.bottom - own_.y && 8 * pixel < tiles_.right - own_.x;
        visit(row, pixel, is_inside, start + (row * down + pixel * across));
      });
    };

    const Values slope = constants(task_.slope, own_.group + group);
    for_pixels([&](int row, int pixel) {
      for (int i = 0; i < kPack; ++i) {
        float& value = sum(group, row, pixel, i);
        value = apply(graph::Function::kPRelu, value, slope[i]);
      }
    });
    // Apart from the stores, which would make each load wait for the one before.
    if (task_.addend.data != nullptr) {
      for_packs(task_.addend, [&](int row, int pixel, bool is_inside, const Pack<Element>* from) {
        Pack<Element> more{};
        if (is_inside) more = *from;
        for (int i = 0; i < kPack; ++i)
          sum(group, row, pixel, i) += static_cast<float>(more.lanes[i]);
      });
    }
    float largest = 0;
    for_packs(task_.to, [&](int row, int pixel, bool is_inside, Pack<Element>* to) {
      Values values;
      float most = largest;
      for (int i = 0; i < kPack; ++i) {
        values[i] = sum(group, row, pixel, i);
        most = fmaxf(most, fabsf(values[i]));
      }
      // Only fp16 can overflow.
      largest = is_inside && std::is_same_v<Element, __half> ? most : largest;
      store_if(is_inside, to, rounded<Element>(values));
    });
    if (!is_finite(static_cast<Element>(largest))) *task_.overflow = 1;
  }

  const Convolve& task_;
  const Tiles<Tile>& tiles_;
  Corner own_;
  Rows rows_;
};

}  // namespace flatout::stream::cuda
