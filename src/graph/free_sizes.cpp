#include "graph/free_sizes.h"

#include <numeric>
#include <ranges>
#include <unordered_set>

#include "graph/rewrites.h"

namespace flatout::graph {
namespace {

// Covers the usual strides and scales, and leaves sizes small enough for float arithmetic on
// shapes.
constexpr int64_t kUsualGrowth = int64_t{1024} * 9 * 5;
constexpr int64_t kMostGrowth = int64_t{1} << 24;

// Thrown to start again, when a stride doesn't divide the growth.
struct GrowthLacks : std::exception {
  explicit GrowthLacks(int64_t missing) : factor(missing) {}
  int64_t factor;
};

class SizeFreer {
 public:
  SizeFreer(const OnnxModel& model, const Shape& input, const Layout& layout, bool is_declared,
            int64_t growth)
      : model_(model),
        is_declared_(is_declared),
        small_(model, input, layout),
        large_(model, {input.channels, {input.size[kY] + growth, input.size[kX] + growth}},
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
      for (const OnnxNode& node : nodes) {
        check_stride(node);
        large_.add(node);
      }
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

  void check_stride(const OnnxNode& node) const {
    const auto* made = std::get_if<Image>(small_.find(node.outputs[0]));
    const auto* given =
        node.inputs.empty() ? nullptr : std::get_if<Image>(small_.find(node.inputs[0]));
    if (made == nullptr || given == nullptr || made->node == given->node) return;
    const Size small = small_.node(*given).shape.size;
    const Size large = large_.node(std::get<Image>(*large_.find(node.inputs[0]))).shape.size;
    for (const Axis axis : kAxes) {
      const int64_t stride = stride_of(small_.node(*made).op, axis);
      const int64_t missing = stride / std::gcd(stride, large[axis] - small[axis]);
      if (missing > 1) throw GrowthLacks(missing);
    }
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
  for (OnnxNode& node : std::views::reverse(model.nodes)) {
    const auto is_used = [&](const std::string& name) {
      return !name.empty() && used.contains(name);
    };
    if (std::ranges::none_of(node.outputs, is_used)) continue;
    used.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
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

FreedGraph free_sizes(const OnnxModel& model, const Shape& input, const Layout& layout,
                      bool is_declared) {
  for (int64_t growth = kUsualGrowth; growth <= kMostGrowth;) {
    try {
      return {SizeFreer(model, input, layout, is_declared, growth).run(), growth};
    } catch (const GrowthLacks& lack) {
      growth *= lack.factor;
    }
  }
  throw Unanalysable("its strides multiply to more than flatout can follow");
}

}  // namespace flatout::graph
