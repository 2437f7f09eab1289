#pragma once

#include <any>
#include <map>

#include "stream/backend.h"
#include "stream/cuda/bus.h"

namespace flatout::stream::cuda {

// Where a stage's latest rows are. cuDNN wants them in one piece, so they don't wrap round: when
// the buffer is full, those that are still needed move to its top.
struct Ring {
  View view;
  int64_t capacity = 0;     // In rows.
  bool is_cleared = false;  // Whether all that earlier rectangles left in it is gone.

  Range columns() const { return Range{0, view.width}.shifted(view.origin[kX]); }
};

// One GPU, and what all layers share while a rectangle runs. It must be the current one.
struct Device {
  static constexpr int64_t kScratchBytes = 48 * kMegabyte;

  Device(const GpuRequest& request, const cudaDeviceProp& properties);

  void run(const Task& task, Rect area, int64_t depth) const {
    check(launch(task, element, area, depth, stream), "start a kernel");
  }
  int64_t pack_bytes() const { return kPack * size_of(element); }
  std::byte* row_of(const View& view, int64_t y) const {
    return static_cast<std::byte*>(view.data) + view.index(y, view.origin[kX]) * pack_bytes();
  }
  // Grows one of the buffers below.
  std::byte* reserve(DeviceMemory& memory, int64_t bytes) {
    moves += memory.reserve(bytes) ? 1 : 0;
    return memory.data();
  }

  std::string name;
  int threads_at_once;
  int tilings;  // Of our own convolution.
  std::string precision;
  std::string kernels;
  ElementType element;
  Stream stream;
  Owned<cudnnHandle_t, cudnnDestroy> cudnn;
  Stopwatch stopwatch;
  Bus bus;

  DeviceMemory ring_memory;
  bool may_hold_too_much = false;  // For the latest plan.
  DeviceMemory gathered;           // A convolution's input, joined and padded for cuDNN.
  DeviceMemory blocks;             // Its result, before that is spread.
  DeviceMemory workspace;          // cuDNN's own.
  int64_t moves = 0;      // A recorded graph holds addresses, and is good while this stays.
  DeviceMemory overflow;  // One int, in the one precision that has a narrow range.
  DeviceMemory tallies;
  std::any convolutions;  // What they keep for later layers and images.

  std::vector<Ring> rings;  // One for each stage.
  PixelSource* image = nullptr;
  Size image_offset{};
  Store* store = nullptr;
};

}  // namespace flatout::stream::cuda
