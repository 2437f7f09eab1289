#pragma once

#include "engines/image_runner.h"
#include "engines/session.h"

namespace flatout::engines::tiles {

// An image network on another engine, at any size, in fp32 unless the target says otherwise.
class ImageSession {
 public:
  // What it takes beside its activations: the weights, copies of them while it loads, and the
  // engine's own code and tables.
  static double overhead_bytes(const graph::Network& network, const Target& target);

  // With a grid, the model is compiled for that one shape. Throws Error, also if a device other
  // than the CPU gets a small image wrong.
  ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes,
               double process_bytes, const std::optional<ImageJob::Grid>& grid = {});

  // Runs `area` of the image, which may reach outside it. The result is valid until the next call.
  // Throws OutOfMemory, Cancelled or Error.
  Tensor run(Rect area) {
    return run({{area[kY].begin, area[kX].begin}}, {area[kY].size(), area[kX].size()});
  }
  // The same for up to a batch of areas of one size.
  Tensor run(const std::vector<Size>& origins, Size size);
  // Known after the first call.
  const std::optional<records::Placement>& placement() const { return placement_; }

 private:
  Dims dims_for(Size size) const;

  PixelSource& source_;
  int64_t channels_;
  int64_t batch_;
  graph::Layout layout_;
  std::stop_token stop_;
  Tensor input_;
  std::unique_ptr<Session> session_;
  std::optional<records::Placement> placement_;
};

}  // namespace flatout::engines::tiles
