#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/range.h"
#include "graph/axis.h"

// An image network at one input size, in the few operators that many ONNX ones come down to.
namespace flatout::graph {

using SharedFloats = std::shared_ptr<const std::vector<float>>;

// The image; or, in a graph that is cut into passes, a node that an earlier pass has stored.
struct Input {
  std::optional<int> stored;
  bool operator==(const Input&) const = default;
};

struct Conv {
  PerAxis<Window> window{};
  int64_t groups = 1;
  // [output][input of its group][y][x], or ONNX ConvTranspose's order if `transposed` is set.
  SharedFloats weights;
  std::vector<float> bias;  // One for each output channel.

  // A transposed convolution is a plain one that makes a channel for each position in a stride,
  // followed by DepthToSpace and a crop. These are the original's windows.
  std::optional<PerAxis<Window>> transposed;
  // Set if a later function magnifies errors near zero, so that the rounding of a bright pixel must
  // not reach its dark neighbours, as it does in a Winograd or Fourier transform.
  bool must_round_locally = false;

  int64_t taps() const { return window[kY].kernel * window[kX].kernel; }
  // The weights in plain order.
  SharedFloats plain_weights() const;
  bool operator==(const Conv&) const = default;
};

struct Pool {
  enum class Kind : uint8_t { kMax, kAverage, kAverageWithPadding };
  Kind kind = Kind::kMax;
  PerAxis<Window> window{};
  bool operator==(const Pool&) const = default;
};

struct Resize {
  PerAxis<Resample> resample{};
  bool operator==(const Resize&) const = default;
};

struct Pad {
  PerAxis<Border> border{};
  float value = 0;
  bool operator==(const Pad&) const = default;
};

// Picks from its inputs' channels, numbered as if concatenated: Concat, Split, Slice and Gather.
struct Channels {
  std::vector<int64_t> picks;
  bool operator==(const Channels&) const = default;
};

// Blocks of pixels that are held as channels on the coarse side of the operator.
struct Blocks {
  Size block{1, 1};
  bool channel_major = true;  // ONNX's CRD order, as against DCR

  int64_t area() const { return block[kY] * block[kX]; }
  // Which coarse channel holds `channel` of `channels` at position `phase` (row-major) of a block.
  int64_t coarse_channel(int64_t channel, int64_t channels, int64_t phase) const {
    return channel_major ? channel * area() + phase : phase * channels + channel;
  }
  bool operator==(const Blocks&) const = default;
};
struct DepthToSpace : Blocks {};
struct SpaceToDepth : Blocks {};

// A function of one value (up to kErf) or of two.
enum class Function : uint8_t {
  kAbs,
  kSqrt,
  kExp,
  kLog,
  kSigmoid,
  kTanh,
  kSoftplus,
  kErf,
  kAdd,
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMin,
  kMax,
  kPRelu,  // x, or operand * x where x < 0
  kElu,    // x, or operand * (exp(x) - 1) where x < 0
};

inline constexpr size_t kFunctionCount = static_cast<size_t>(Function::kElu) + 1;

// The second operand is a second input of the same shape, or else `constant`.
struct Pointwise {
  Function function = Function::kAdd;
  std::vector<float> constant;  // One for each channel.
  bool operator==(const Pointwise&) const = default;
};

// Across the channels of each pixel. A sum, a maximum and its position leave one channel.
struct AcrossChannels {
  enum class Kind : uint8_t { kSoftmax, kSum, kMax, kNormalise, kArgMax };
  Kind kind = Kind::kSoftmax;
  float epsilon = 0;  // Added to the variance that kNormalise divides by.
  bool operator==(const AcrossChannels&) const = default;
};

inline bool is_argmax(const auto& op) {
  const auto* across = std::get_if<AcrossChannels>(&op);
  return across != nullptr && across->kind == AcrossChannels::Kind::kArgMax;
}

// One pixel of constants.
struct Uniform {
  std::vector<float> values;
  bool operator==(const Uniform&) const = default;
};

// One pixel that sums up each channel of its input. No row of it can be streamed: in a graph that
// is cut into passes it has no input, and an earlier pass has summarised node `of`.
struct Statistic {
  enum class Kind : uint8_t { kMean, kVariance, kSum, kMax, kMin };
  Kind kind = Kind::kMean;
  int of = 0;
  bool operator==(const Statistic&) const = default;
};

// Ends a pass. It has a size of its own, and each of its positions stands for an equal share of its
// input's.
struct Keep {
  enum class Kind : uint8_t { kPixels, kSummary, kNothing };
  Kind kind = Kind::kNothing;
  int node = 0;
  Size size{};
  bool operator==(const Keep&) const = default;
};

// An operator whose geometry is known, but not its arithmetic.
struct Foreign {
  PerAxis<Window> window{};
  std::vector<float> parameters;  // Its small constant inputs, which may follow the input's size.
  bool operator==(const Foreign&) const = default;
};

using Op = std::variant<Input, Conv, Pool, Resize, Pad, Channels, DepthToSpace, SpaceToDepth,
                        Pointwise, AcrossChannels, Uniform, Statistic, Keep, Foreign>;

// The ONNX node that something came from.
struct Origin {
  std::string op;
  std::string name;

  std::string describe() const { return op + " '" + name + "'"; }
};

struct Node {
  Op op;
  std::vector<int> inputs;
  Shape shape;
  Origin origin;
  bool is_global = false;  // One pixel whatever the image's size: a statistic, or made from those.
};

// The order of a tensor's dimensions, such as "NCYX". N or C may be missing. A global tensor
// may lack Y and X too, and has an N for each other dimension of size 1.
using Layout = std::string;
std::vector<int64_t> dims_in(const Layout& layout, const Shape& shape);

struct Graph {
  // Inputs before their users: the image first, the result last. All contribute to the result.
  // A model has the same nodes at every size.
  std::vector<Node> nodes;
  Layout output_layout;

  const Shape& input() const { return nodes.front().shape; }
  const Shape& output() const { return nodes.back().shape; }
};

// The first node, `result`, and what that depends on.
std::vector<Node> nodes_behind(const std::vector<Node>& nodes, int result);

// Whether `node` only repeats one pixel.
bool is_spread(const std::vector<Node>& nodes, int node);

// Null unless `op` slides one.
const Window* window_of(const Op& op, Axis axis);

// The positions of its inputs, each `input_size` long, on which positions `out` of `op` depend.
Range needs(const Op& op, Axis axis, Range out, int64_t input_size);
// The same for every node, given positions `out` of the result.
std::vector<Range> needs(const Graph& graph, Axis axis, Range out);

// How many input positions `op` moves for each output position, if that is a whole number; else 1.
int64_t stride_of(const Op& op, Axis axis);

// Arithmetic for one output pixel: two for each multiply-add of a direct convolution, else none.
double flops_per_pixel(const Op& op);

}  // namespace flatout::graph
