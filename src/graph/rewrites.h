#pragma once

#include "graph/replacement.h"
#include "graph/view.h"

// ONNX nodes that do at any size what a given node does at the size that `site` sees. Each function
// returns nothing if it knows no such nodes.
namespace flatout::graph {

// For a Resize, Slice, ConvTranspose or Concat whose output size is written into it.
OnnxNodes with_relative_size(const Site& site);

// For a pooling whose window is the whole image.
OnnxNodes as_global_pooling(const Site& site);

// For the chain of nodes that ends in `last`, and has rearranged an image into another.
OnnxNodes as_operators(const View::Rearrangement& rearrangement, const OnnxNode& last);

}  // namespace flatout::graph
