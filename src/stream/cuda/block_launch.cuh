#pragma once

#include "stream/cuda/tile_shape.h"

namespace flatout::stream::cuda {

// As many blocks as the GPU runs at once, each of which takes every so many tiles. A kernel that
// `starts_early` must itself wait for the one before.
template <class Block, class Kernel>
cudaError_t launch_blocks(Kernel kernel, const Convolve& task, Rect area, cudaStream_t stream,
                          bool starts_early) {
  int gpu = 0;
  int processors = 0;
  int blocks_each = 0;
  for (const cudaError_t status :
       {cudaGetDevice(&gpu),
        cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, gpu),
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, Block::kBytes),
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, kernel, Block::kThreads,
                                                      Block::kBytes)}) {
    if (status != cudaSuccess) return status;
  }
  const Tiles<typename Block::Tile> tiles(task, area);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(std::min(tiles.count, processors * blocks_each)),
                                  dim3(Block::kThreads),
                                  Block::kBytes,
                                  stream,
                                  &early,
                                  starts_early ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, task, tiles);
}

}  // namespace flatout::stream::cuda
