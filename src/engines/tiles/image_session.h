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
  // than the CPU gets a small image wrong, which is tried where the network has a geometry.
  ImageSession(const ImageJob& job, const Engine& engine, double activation_bytes,
               double process_bytes, const std::optional<ImageJob::Grid>& grid = {});

  // Runs `area` of the image, which may reach outside it. The result is float32, and valid until
  // the next call. Throws OutOfMemory, Cancelled or Error.
  Tensor run(Rect area) {
    return run(source_, {{area[kY].begin, area[kX].begin}}, {area[kY].size(), area[kX].size()});
  }
  // The same for up to a batch of areas of one size, of any image.
  Tensor run(PixelSource& source, const std::vector<Size>& origins, Size size);
  // These are known after the first call.
  const std::optional<records::Placement>& placement() const { return loaded_->placement; }
  ElementType output_type() const { return output_type_; }

 private:
  struct Loaded {
    std::vector<Dims> shapes;
    double activation_bytes = 0;
    std::unique_ptr<Session> session;
    std::optional<records::Placement> placement;
  };

  Dims dims_for(Size size) const;
  // Unless it is loaded for those shapes already.
  void load_file_for(const Dims& dims);

  const Engine& engine_;
  PixelSource& source_;
  int64_t channels_;
  int64_t batch_;
  graph::Layout layout_;
  Setup setup_;
  size_t output_ = 0;
  ElementType output_type_ = ElementType::kFloat32;
  Tensor input_;
  std::shared_ptr<Loaded> loaded_;
};

}  // namespace flatout::engines::tiles
