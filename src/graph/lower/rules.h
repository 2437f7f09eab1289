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

// For nodes whose images are all global, where they differ from those above.
Rules global_rules();

// For nodes that read only constants.
Rules folding_rules();

// A node that pads or crops `image` to `size`.
Image emit_pad(Site& site, const Image& image, Size before, Size size,
               Border::Mode mode = Border::Mode::kConstant, float value = 0);
// A node that applies `function` with one constant for all channels, if it takes one.
Image emit_function(Site& site, const Image& image, Function function, float operand = 0);
// The same with one constant, or one for each channel.
Image emit_with_constant(Site& site, Image image, Function function, std::vector<float> values);
// The same with a second image. Either is broadcast if it is global or has one channel.
Image emit_with_image(Site& site, Image first, Function function, Image second);
// A node that multiplies each pixel's channels by a matrix, which is [input][output] unless
// `is_transposed`.
Image emit_product(Site& site, const Image& image, const Constant& matrix, bool is_transposed);
// A node that repeats a global image, given `layout`, over `size`.
Image emit_spread(Site& site, const Image& global, const Layout& layout, Size size);
// A node that works on each pixel alone in a way that only ONNX Runtime knows.
Image emit_foreign(Site& site, const Image& image, int64_t channels);

// A global image under other dimensions.
Image with_dims(const Site& site, const Image& global, const Ints& dims);
// The image that the node makes by repeating a constant over a size that follows the input's, if it
// does.
std::optional<Image> spread_constant(Site& site);
// The value of each channel, if a constant in that layout has just one.
std::optional<std::vector<float>> uniform_values(const Constant& constant, const Layout& layout);
// The statistic, if the node reduces the one axis that the same reduction before it left.
std::optional<Image> finish_reduction(Site& site);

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
