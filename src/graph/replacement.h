#pragma once

#include "graph/onnx/onnx_model.h"

namespace flatout::graph {

using OnnxNodes = std::vector<OnnxNode>;

// Collects nodes that stand in for one, and report problems under its name. Each function that adds
// some returns the name of the last one's output.
class Replacement {
 public:
  Replacement(std::string name, std::string output)
      : name_(std::move(name)), output_(std::move(output)) {}
  explicit Replacement(const OnnxNode& original)
      : Replacement(original.origin.name, original.outputs[0]) {}

  std::string add(const std::string& op, std::vector<std::string> inputs,
                  decltype(OnnxNode::attributes) attributes = {});
  std::string constant(const Constant& value) { return add("Constant", {}, {{"value", value}}); }
  std::string transposed(const std::string& input, const Layout& from, const Layout& to);
  std::string picked(const std::string& image, const Layout& layout, const Ints& channels);
  // An image as large as `like`, with a value for each channel: those of a tensor, or given ones.
  std::string spread(const std::string& values, const std::string& like, const Layout& layout);
  std::string planes(const std::vector<float>& values, const std::string& like,
                     const Layout& layout);

  const OnnxNodes& nodes() const { return nodes_; }
  // The last node added gets the original's output.
  OnnxNodes finish();

 private:
  std::string name_;
  std::string output_;
  OnnxNodes nodes_;
};

}  // namespace flatout::graph
