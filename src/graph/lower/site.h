#pragma once

#include <optional>
#include <string_view>

#include "graph/lower/lowering.h"

namespace flatout::graph {

// The largest kernel, stride, padding, block or channel count that is believed.
inline constexpr int64_t kMaxAttribute = 1 << 16;

// One ONNX node as a rule sees it: its attributes, its inputs' values, and the graph to add to.
// A malformed node is Unanalysable, which leaves the last word on it to ONNX Runtime.
class Site {
 public:
  Site(Lowering& lowering, const OnnxNode& node);

  const OnnxNode& node() const { return node_; }
  const std::string& op() const { return node_.origin.op; }
  int64_t opset() const { return lowering_.opset(); }

  // Each throws, with the node's name followed by `why`.
  [[noreturn]] void give_up(std::string_view why) const;
  [[noreturn]] void reject_size(std::string_view why) const;
  void require(bool condition, std::string_view why = "is malformed") const {
    if (!condition) give_up(why);
  }

  template <class T>
  T attribute(std::string_view name, T otherwise) const {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return otherwise;
    require(std::holds_alternative<T>(found->second));
    return std::get<T>(found->second);
  }
  int64_t integer(std::string_view name, int64_t otherwise) const {
    return attribute(name, otherwise);
  }
  // Later opsets moved many attributes to inputs; these take either. A missing list is empty.
  Ints ints(std::string_view name, size_t input = SIZE_MAX) const;
  std::vector<float> reals(std::string_view name, size_t input) const;
  float real(std::string_view name, size_t input, float otherwise) const;
  // A position in [0, count), given one that may count from the end.
  int64_t wrapped(int64_t position, int64_t count) const;

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input].has_value(); }
  template <class Kind>
  bool is(size_t input) const {
    return has(input) && std::holds_alternative<Kind>(value(input));
  }
  template <class Kind>
  bool any() const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (is<Kind>(i)) return true;
    }
    return false;
  }
  // Whether any input is an image that is not global.
  bool reads_pixels() const;
  // Whether a constant is the same at every size.
  bool is_weight(size_t input) const { return lowering_.is_weight(node_.inputs[input]); }
  const Value& value(size_t input) const;
  const Constant& constant(size_t input) const;
  const Image& image(size_t input = 0) const;
  // The position of the first input that is an image. There must be one.
  size_t first_image() const;
  // The first input, which must be NCYX.
  const Image& planar_image() const;

  const std::vector<Node>& nodes() const { return lowering_.nodes_; }
  const Layout& input_layout() const { return lowering_.input_layout_; }
  bool is_global(const Image& image) const { return lowering_.node(image).is_global; }
  Shape shape(const Image& image) const { return lowering_.node(image).shape; }
  Ints dims(const Image& image) const { return dims_in(image.layout, shape(image)); }
  // 'N', 'C', 'Y' or 'X'.
  char role(const Image& image, int64_t axis) const {
    return image.layout[wrapped(axis, std::ssize(image.layout))];
  }

  // Adds a node, with the layout of its first input. All inputs must have one size.
  Image emit(Op op, const std::vector<Image>& inputs, const Shape& shape);
  // Adds a Statistic of `input`, or a Uniform.
  Image emit_global(Op op, const std::optional<Image>& input, int64_t channels);
  void mark_global() { lowering_.global_operators_.push_back(node_.origin); }
  // Defines an output after the first, which the rule returns.
  void set_output(size_t output, Value value);

 private:
  Lowering& lowering_;
  const OnnxNode& node_;
  std::vector<std::optional<Value>> inputs_;
};

inline bool is_spatial(char role) { return role == 'Y' || role == 'X'; }
inline Axis axis_of(char role) { return role == 'Y' ? kY : kX; }

}  // namespace flatout::graph
