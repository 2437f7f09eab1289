#pragma once

#include <functional>
#include <map>

#include "graph/lower/site.h"

// To teach flatout an ONNX operator, give it a rule in the file that its kind belongs to.
namespace flatout::graph {

// Returns the node's first output.
using Rule = std::function<Value(Site&)>;
using Rules = std::map<std::string, Rule, std::less<>>;

// For nodes that read an image.
Rules window_rules();
Rules resize_rules();
Rules arrangement_rules();
Rules pointwise_rules();
Rules reduction_rules();

// For nodes that read only constants.
Rules folding_rules();

// A node that pads or crops `image` to `size`.
Image emit_pad(Site& site, const Image& image, Size before, Size size,
               Border::Mode mode = Border::Mode::kConstant, float value = 0);
// A node that applies `function` with one constant for all channels, if it takes one.
Image emit_function(Site& site, const Image& image, Function function, float operand = 0);
// A node that works on each pixel alone in a way that only ONNX Runtime knows.
Image emit_foreign(Site& site, const Image& image, int64_t channels);

// The windows of a ConvTranspose, with padding that gives its output size.
PerAxis<Window> transposed_windows(const Site& site);

// What a Slice takes from one dimension: `count` elements from `start`, `step` apart.
struct Stretch {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
  bool named = false;  // Whether the node mentions this dimension.
};
std::vector<Stretch> slice_stretches(const Site& site, const Ints& dims);

// What a Shape gives for an input of `dims`.
Constant shape_constant(const Site& site, const Ints& dims);

// The dimensions that a Reshape gives to an input of `dims`. Empty if they don't fit.
Ints reshaped_dims(const Site& site, const Ints& dims);

// For each dimension after a Transpose, Squeeze or Unsqueeze, the one it was; -1 if it is new.
Ints dimension_sources(const Site& site, const Ints& dims);

}  // namespace flatout::graph
