#pragma once

#include "graph/lower/site.h"

// ONNX nodes that do at any size what a given node does at the size that `site` sees. Each function
// returns nothing if it knows no such nodes.
namespace flatout::graph {

using OnnxNodes = std::vector<OnnxNode>;

// For a Resize, Slice or ConvTranspose whose output size is written into it.
OnnxNodes with_relative_size(const Site& site);

// For a pooling whose window is the whole image.
OnnxNodes as_global_pooling(const Site& site);

// For a Reshape that only moves dimensions of size 1.
OnnxNodes as_transpose(const Site& site);

// For a Reshape and the Transpose that is its only user, where they spell out a pixel shuffle or
// its inverse. The result has four dimensions, in the order in which the Transpose left them.
OnnxNodes as_pixel_shuffle(const Site& site, const OnnxNode& transpose);

}  // namespace flatout::graph
