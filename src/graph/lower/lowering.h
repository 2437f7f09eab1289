#pragma once

#include <string>
#include <unordered_map>
#include <variant>

#include "core/error.h"
#include "graph/graph.h"
#include "graph/onnx/onnx_model.h"

namespace flatout::graph {

// The graph doesn't accept this input size. Another may do.
class SizeRejected : public Error {
 public:
  using Error::Error;
};

// Which input pixels each output pixel depends on can't be told from the graph.
class Unanalysable : public Error {
 public:
  using Error::Error;
};

// A tensor with the image's rows and columns; or, if its node is global, with a value for each
// channel and any number of dimensions of size 1.
struct Image {
  int node = 0;
  Layout layout;
};

// Something computed from the whole image in a way that the graph doesn't follow.
struct Summary {
  // Set if `reduction` has taken only the rows or the columns of this, which its layout then lacks.
  std::optional<Image> half_reduced;
  std::string reduction;
};

using Value = std::variant<Constant, Image, Summary>;

// Turns ONNX nodes into a Graph for one input size, working out arithmetic on shapes as it goes.
class Lowering {
 public:
  // `model` must outlive this; its nodes are not read.
  Lowering(const OnnxModel& model, const Shape& input, const Layout& layout);

  // Throws SizeRejected or Unanalysable. Skips a node whose result is among the model's weights.
  void add(const OnnxNode& node);
  // The nodes that the model's output depends on. Throws Error if that isn't an image.
  Graph finish() const;

  // What the nodes so far have made under this name, if anything.
  const Value* find(const std::string& name) const;
  void define(const std::string& name, Value value) {
    values_.insert_or_assign(name, std::move(value));
  }
  bool is_weight(const std::string& name) const { return model_.weights.contains(name); }
  const Node& node(const Image& image) const { return nodes_[image.node]; }
  int64_t opset() const { return model_.opset; }
  const std::vector<Origin>& global_operators() const { return global_operators_; }

 private:
  friend class Site;

  const OnnxModel& model_;
  Layout input_layout_;
  std::vector<Node> nodes_;
  std::unordered_map<std::string, Value> values_;
  std::vector<Origin> global_operators_;
};

// The operators that look at the whole image by their very type. Needs no lowering.
std::vector<Origin> always_global_operators(const OnnxModel& model);

}  // namespace flatout::graph
