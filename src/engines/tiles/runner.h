#pragma once

#include <memory>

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

// For an image that must run whole, and doesn't fit. `why` says what keeps it whole.
Error too_large_to_run_whole(std::string_view why, const Budget& budget,
                             std::optional<double> needed_bytes = std::nullopt);

// Throws Error unless `output` is `batch` images of that shape.
void require_output(const Tensor& output, const graph::Layout& layout, const Shape& shape,
                    int64_t batch);

}  // namespace flatout::engines::tiles
