#pragma once

#include <memory>

#include "engines/image_runner.h"
#include "engines/session.h"

// Images on the engines that take whole tensors.
namespace flatout::engines::tiles {

// How `network` would be run, to follow the words "ONNX Runtime".
std::string describe_method(const graph::Network& network);

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job, const Engine& engine);

// For a network that has a geometry: exact tiles, or one tile if it can't be cut.
std::unique_ptr<ImageRunner> make_tiled_runner(const ImageJob& job, const Engine& engine);
// For one that has none. What it makes of the image is known only by running it, so this does.
std::unique_ptr<ImageRunner> make_opaque_runner(const ImageJob& job, const Engine& engine);

// For an image that must run whole, and doesn't fit. `why` says what keeps it whole.
Error too_large_to_run_whole(std::string_view why, const Budget& budget,
                             std::optional<double> needed_bytes = std::nullopt);

}  // namespace flatout::engines::tiles
