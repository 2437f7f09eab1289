#include "kernel_on_warps.h"

#include "stream/cuda/warp_block.h"
#include "stream/cuda/warpgroup_block.h"
#include "threads.h"

namespace flatout::stream::cuda {

template <class Operand, bool kAdds, size_t kCount>
void start_product(std::array<Sums, kCount>& sums, const Words<4>& a, const uint4* weights,
                   int stride) {
  start_product<Operand>(sums, kAdds, a, weights, stride);
}

void run_on_warps(const Convolve& task, ElementType element, int tiling, Rect area) {
  const auto run = [&]<class Block>(Block) {
    const Tiles<typename Block::Tile> tiles(task, area);
    // Few, so that each takes several tiles.
    const int blocks = std::min(tiles.count, 2);
    for (int block = 0; block < blocks; ++block) {
      std::vector<uint4> shared(Block::kBytes / sizeof(uint4), {~0U, ~0U, ~0U, ~0U});
      simulator::run_block(block, blocks, Block::kThreads,
                           [&] { Block::run(task, tiles, shared.data()); });
    }
  };
  with_warp_block(task, element, tiling, run);
  with_warpgroup_block(task, element, tiling, run);
}

}  // namespace flatout::stream::cuda
