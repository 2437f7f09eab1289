#include "graph/free_sizes.h"

#include <numeric>
#include <ranges>
#include <unordered_set>

#include "graph/hidden_sizes.h"
#include "graph/lower/rules.h"
#include "graph/rewrites.h"

namespace flatout::graph {
namespace {

// Covers the usual strides and scales, yet keeps float arithmetic on shapes exact.
constexpr int64_t kUsualGrowth = int64_t{1024} * 9 * 5;
constexpr int64_t kMostGrowth = int64_t{1} << 24;

// Thrown to start again, when a stride doesn't divide the growth.
struct GrowthLacks : std::exception {
  explicit GrowthLacks(int64_t missing) : factor(missing) {}
  int64_t factor;
};

OnnxNodes without_unused(OnnxNodes nodes, const std::string& output) {
  std::unordered_set<std::string> used{output};
  OnnxNodes kept;
  for (OnnxNode& node : std::views::reverse(nodes)) {
    const auto is_used = [&](const std::string& name) {
      return !name.empty() && used.contains(name);
    };
    if (std::ranges::none_of(node.outputs, is_used)) continue;
    used.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  return kept;
}

class SizeFreer {
 public:
  SizeFreer(const OnnxModel& model, const Shape& input, const Layout& layout, bool is_declared,
            int64_t growth)
      : model_(model),
        is_declared_(is_declared),
        small_(model, input, layout),
        large_(model, {input.channels, {input.size[kY] + growth, input.size[kX] + growth}},
               layout) {}

  OnnxNodes run() {
    for (const OnnxNode& node : model_.nodes) {
      const Site site(small_, node);
      if (const std::optional<View> view = view_given_to(site)) {
        visit_view(site, *view);
      } else {
        visit(site);
      }
    }
    const std::string& output = model_.outputs.front().name;
    if (views_.contains(output)) throw Unanalysable("{}", views_.at(output).second);
    // What worked out the shapes for a chain of views goes with the chain.
    return without_unused(std::move(freed_), output);
  }

 private:
  void visit(const Site& site) {
    const OnnxNode& node = site.node();
    for (const std::string& input : node.inputs) {
      if (views_.contains(input)) throw Unanalysable("{}", views_.at(input).second);
    }
    const bool may_mend = is_declared_ && site.is<Image>(0);
    OnnxNodes nodes = may_mend ? as_global_pooling(site) : OnnxNodes{};
    if (nodes.empty()) nodes = {node};
    if (!follows_size(nodes)) {
      nodes = may_mend ? with_relative_size(site) : OnnxNodes{};
      if (nodes.empty() || !follows_size(nodes)) refuse(site);
    }
    const Value* result = small_.find(node.outputs[0]);
    if (is_declared_ && result != nullptr && hidden_.is_hidden_in(site, *result, small_)) {
      refuse(site);
    }
    freed_.insert(freed_.end(), nodes.begin(), nodes.end());
  }

  // The view that the node starts, changes or measures, if it does.
  std::optional<View> view_given_to(const Site& site) const {
    if (!site.has(0)) return std::nullopt;
    const std::string& input = site.node().inputs[0];
    const bool changes = View::is_changed_by(site.op());
    if (views_.contains(input) && (changes || site.op() == "Shape")) return views_.at(input).first;
    // Lowering follows these two itself.
    if (!changes || !site.is<Image>(0) || site.op() == "Transpose" || site.op() == "Squeeze" ||
        site.image().layout.size() != 4) {
      return std::nullopt;
    }
    return View(input, site.image().layout, site.shape(site.image()));
  }

  void visit_view(const Site& site, const View& given) {
    const OnnxNode& node = site.node();
    if (site.op() == "Shape") return define(node.outputs[0], shape_constant(site, given.dims()));
    const View view = given.changed(site);
    if (const auto image = view.as_image()) {
      const OnnxNodes nodes = as_operators(*image, node);
      if (!follows_size(nodes)) refuse(site);
      freed_.insert(freed_.end(), nodes.begin(), nodes.end());
      return;
    }
    const auto earlier = views_.find(node.inputs[0]);
    const std::string why = earlier != views_.end()
                                ? earlier->second.second
                                : node.origin.describe() + " mixes rows, columns and channels";
    views_.emplace(node.outputs[0], std::pair(view, why));
    define(node.outputs[0], Summary{});
  }

  // For a value that no node of the freed graph will make.
  void define(const std::string& name, const Value& value) {
    small_.define(name, value);
    large_.define(name, value);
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

  [[noreturn]] static void refuse(const Site& site) {
    throw BakedSize("{} has a size baked into it", site.node().origin.describe());
  }

  const OnnxModel& model_;
  bool is_declared_;
  Lowering small_;
  Lowering large_;
  // Each with what to say if it never becomes an image again.
  std::unordered_map<std::string, std::pair<View, std::string>> views_;
  HiddenSizes hidden_;
  OnnxNodes freed_;
};

}  // namespace

OnnxModel with_constants_folded(OnnxModel model, const Layout& layout) {
  model.nodes = without_unused(std::move(model.nodes), model.outputs.front().name);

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
