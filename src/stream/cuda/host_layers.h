#pragma once

#include "stream/cuda/device.h"

namespace flatout::stream::cuda {

// Hands a rectangle's rows to the image's sink, in the sink's own depth if it has one.
class Outlet {
 public:
  // `area` is in the result, which starts at `offset` of the last stage.
  Outlet(Device& device, PixelSink& sink, Rect area, Size offset);

  // Of the last stage.
  void send(Range rows);
  // Returns when the sink has them all.
  void close();

 private:
  Device& device_;
  PixelSink& sink_;
  Rect area_;
  Size offset_;
  std::optional<Coding> coding_;
  DeviceMemory links_;
};

}  // namespace flatout::stream::cuda
