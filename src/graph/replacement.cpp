#include "graph/replacement.h"

namespace flatout::graph {

std::string Replacement::add(const std::string& op, std::vector<std::string> inputs,
                             decltype(OnnxNode::attributes) attributes) {
  std::string output = output_ + "/flatout" + std::to_string(nodes_.size());
  nodes_.push_back({{op, name_}, std::move(inputs), {output}, std::move(attributes), {}});
  return output;
}

std::string Replacement::transposed(const std::string& input, const Layout& from,
                                    const Layout& to) {
  Ints order;
  for (const char role : to) order.push_back(static_cast<int64_t>(from.find(role)));
  return add("Transpose", {input}, {{"perm", order}});
}

std::string Replacement::picked(const std::string& image, const Layout& layout,
                                const Ints& channels) {
  return add("Gather", {image, constant(Constant::list(channels))},
             {{"axis", static_cast<int64_t>(layout.find('C'))}});
}

std::string Replacement::spread(const std::string& values, const std::string& like,
                                const Layout& layout) {
  return add("Expand", {values, add("Shape", {picked(like, layout, {0})})});
}

std::string Replacement::planes(const std::vector<float>& values, const std::string& like,
                                const Layout& layout) {
  return spread(constant({dims_in(layout, {std::ssize(values), {1, 1}}), values}), like, layout);
}

OnnxNodes Replacement::finish() {
  nodes_.back().outputs = {output_};
  return std::move(nodes_);
}

}  // namespace flatout::graph
