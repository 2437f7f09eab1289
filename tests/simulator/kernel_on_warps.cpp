#include "kernel_on_warps.h"

#include "stream/cuda/tensor_core_block.h"
#include "warps.h"

namespace flatout::stream::cuda {

void run_on_warps(const Convolve& task, ElementType element, int tiling, Rect area) {
  with_kernel(task, element, tiling, [&]<class Products, class Tile>(Products, Tile) {
    const Tiles tiles = tiles_of<Tile>(task, area);
    // Few, so that each takes several tiles.
    const int blocks = std::min(tiles.count, 2);
    for (int block = 0; block < blocks; ++block) {
      std::vector<uint4> shared(Tile::kBytes / sizeof(uint4), {~0U, ~0U, ~0U, ~0U});
      simulator::run_block(block, blocks, Tile::kThreads,
                           [&] { Block<Products, Tile>(task, tiles, shared.data()).run(); });
    }
  });
}

}  // namespace flatout::stream::cuda
