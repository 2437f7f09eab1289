#pragma once

#include <memory>
#include <set>

#include "engines/image_runner.h"
#include "engines/session.h"
#include "graph/grid.h"

// Images on the engines that take whole tensors.
namespace flatout::engines::tiles {

// How `network` would be run, to follow the words "ONNX Runtime".
std::string describe_method(const graph::Network& network);

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job, const Engine& engine);

// For a network that has a geometry: exact tiles, or one tile if it can't be cut.
std::unique_ptr<ImageRunner> make_tiled_runner(const ImageJob& job, const Engine& engine);
// For a job that has a grid.
std::unique_ptr<ImageRunner> make_grid_runner(const ImageJob& job, const Engine& engine);
// What the files' rows take while a grid runs.
double file_rows_bytes(const graph::Tiling& tiling, const graph::Grid& grid, int64_t batch,
                       const Budget& budget);
// For a network that has no geometry. What it makes of the image is known only by running it, so
// this does.
std::unique_ptr<ImageRunner> make_opaque_runner(const ImageJob& job, const Engine& engine);

// For one that can't be cut exactly by its graph, with the job's halo or its leave to approximate.
std::unique_ptr<ImageRunner> make_window_runner(const ImageJob& job, const Engine& engine);

// The image would have to run whole, and can't. The message ends with the ways out.
class CannotRunWhole : public Error {
 public:
  explicit CannotRunWhole(const std::string& why)
      : Error(
            "{}. --approximate blends overlapping tiles; --halo N gives exact ones, if the network "
            "sees no further than N pixels",
            why) {}
};

// `why` says what keeps the image whole.
CannotRunWhole too_large_to_run_whole(std::string_view why, const Budget& budget,
                                      std::optional<double> needed_bytes = std::nullopt);

// An output that is its input enlarged or reduced by a whole number.
struct Scaled {
  graph::Layout layout;
  int64_t channels = 0;
  int64_t times = 1;
  int64_t over = 1;

  int64_t operator()(int64_t input_px) const { return ceil_div(input_px * times, over); }
  Shape result(Size input) const { return {channels, {(*this)(input[kY]), (*this)(input[kX])}}; }
};
// Throws Error if `output` is no such thing.
Scaled scale_of(const Dims& output, Size input, const graph::Layout& input_layout);

// The sizes to try on a graph that can't be followed: `least`, then that rounded up to the usual
// alignments. A declared size stands in for any.
std::set<Size> sizes_to_try(Size declared, Size least);

// Throws Error unless `output` is `batch` images of that shape.
void require_output(const Tensor& output, const graph::Layout& layout, const Shape& shape,
                    int64_t batch);

}  // namespace flatout::engines::tiles
