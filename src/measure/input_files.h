#pragma once

#include <filesystem>

#include "graph/model_file.h"

namespace flatout::measure {

// A .npy array or an image, as a tensor of the input's type and rank. An image is resized to
// `dims`, where those are above zero. Throws Error, naming the file.
Tensor read_input_file(const std::filesystem::path& path, const graph::InputSpec& input,
                       const Dims& dims);

}  // namespace flatout::measure
