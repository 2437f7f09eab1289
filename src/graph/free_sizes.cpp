#include "graph/free_sizes.h"

#include <unordered_set>

#include "graph/rewrites.h"

namespace flatout::graph {
namespace {

class SizeFreer {
 public:
  SizeFreer(const OnnxModel& model, const Shape& input, const Layout& layout, bool is_declared)
      : model_(model),
        is_declared_(is_declared),
        small_(model, input, layout),
        large_(model, {input.channels, {input.size[kY] + kGrowth, input.size[kX] + kGrowth}},
               layout) {
    for (const OnnxNode& node : model.nodes) {
      for (const std::string& name : node.inputs) users_.emplace(name, &node);
    }
  }

  OnnxNodes run() {
    for (const OnnxNode& node : model_.nodes) {
      if (!absorbed_.contains(&node)) visit(node);
    }
    return std::move(freed_);
  }

 private:
  void visit(const OnnxNode& node) {
    const Site site(small_, node);
    OnnxNodes nodes = site.is<Image>(0) ? respell(site) : OnnxNodes{};
    if (nodes.empty()) nodes = {node};
    if (!follows_size(nodes)) {
      if (is_declared_ && site.is<Image>(0)) nodes = with_relative_size(site);
      if (!is_declared_ || nodes.empty() || !follows_size(nodes)) refuse(site);
    }
    if (is_declared_ && site.is<Image>(0) && may_hide_size(site)) refuse(site);
    freed_.insert(freed_.end(), nodes.begin(), nodes.end());
  }

  OnnxNodes respell(const Site& site) {
    if (site.op() != "Reshape") return is_declared_ ? as_global_pooling(site) : OnnxNodes{};
    const std::string& output = site.node().outputs[0];
    if (users_.count(output) == 1 && users_.find(output)->second->origin.op == "Transpose") {
      const OnnxNode* transpose = users_.find(output)->second;
      if (OnnxNodes shuffle = as_pixel_shuffle(site, *transpose); !shuffle.empty()) {
        absorbed_.insert(transpose);
        return shuffle;
      }
    }
    OnnxNodes transpose = as_transpose(site);
    site.require(!transpose.empty(), "mixes rows, columns and channels");
    return transpose;
  }

  // Adds the nodes at both sizes.
  bool follows_size(const OnnxNodes& nodes) {
    for (const OnnxNode& node : nodes) small_.add(node);
    try {
      for (const OnnxNode& node : nodes) large_.add(node);
    } catch (const Error&) {
      return false;
    }
    const std::string& output = nodes.back().outputs[0];
    const auto* image = std::get_if<Image>(small_.find(output));
    if (image == nullptr) return true;
    const Shape small = small_.node(*image).shape;
    const Shape large = large_.node(std::get<Image>(*large_.find(output))).shape;
    return large.channels == small.channels && large.size[kY] > small.size[kY] &&
           large.size[kX] > small.size[kX];
  }

  // Nodes that would work at any size, but in a fixed-size export no longer do what was meant.
  bool may_hide_size(const Site& site) const {
    const Value* result = small_.find(site.node().outputs[0]);
    // A sum over the image is on its way to a division by a constant count of pixels.
    if (std::get_if<Summary>(result) != nullptr) {
      return site.op().starts_with("ReduceSum") || site.op().starts_with("ReduceL");
    }
    // Adaptive pooling is exported as the window that gives a few cells at this size.
    const auto* image = std::get_if<Image>(result);
    const auto* pool = image == nullptr ? nullptr : std::get_if<Pool>(&small_.node(*image).op);
    return pool != nullptr && pool->window[kX].stride > 4 && site.shape(*image).size[kX] <= 8;
  }

  [[noreturn]] static void refuse(const Site& site) {
    throw BakedSize("{} has a size baked into it", site.node().origin.describe());
  }

  const OnnxModel& model_;
  bool is_declared_;
  Lowering small_;
  Lowering large_;
  std::unordered_multimap<std::string, const OnnxNode*> users_;
  std::unordered_set<const OnnxNode*> absorbed_;
  OnnxNodes freed_;
};

}  // namespace

OnnxModel with_constants_folded(OnnxModel model, const Layout& layout) {
  std::unordered_set<std::string> used{model.outputs.front().name};
  OnnxNodes kept;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    const auto is_used = [&](const std::string& name) {
      return !name.empty() && used.contains(name);
    };
    if (std::ranges::none_of(node->outputs, is_used)) continue;
    used.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  model.nodes.assign(kept.rbegin(), kept.rend());

  Lowering lowering(model, {}, layout);
  for (const OnnxNode& node : model.nodes) {
    const auto is_known = [&](const std::string& name) {
      return name.empty() || model.weights.contains(name);
    };
    if (!std::ranges::all_of(node.inputs, is_known)) continue;
    lowering.add(node);
    if (const auto* result = std::get_if<Constant>(lowering.find(node.outputs[0]))) {
      model.weights.emplace(node.outputs[0], *result);
    }
  }
  return model;
}

std::vector<OnnxNode> free_sizes(const OnnxModel& model, const Shape& input, const Layout& layout,
                                 bool is_declared) {
  return SizeFreer(model, input, layout, is_declared).run();
}

}  // namespace flatout::graph
