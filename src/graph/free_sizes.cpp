#include "graph/free_sizes.h"

#include <numeric>
#include <ranges>
#include <unordered_set>

#include "graph/hidden_sizes.h"
#include "graph/lower/rules.h"
#include "graph/rewrites.h"
#include "graph/view_arithmetic.h"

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
        growth_(growth),
        small_(model, input, layout),
        large_(model, {input.channels, {input.size[kY] + growth, input.size[kX] + growth}},
               layout) {}

  FreedGraph run() {
    for (const OnnxNode& node : model_.nodes) {
      const Site site(small_, node);
      if (const std::optional<View> view = view_given_to(site)) {
        visit_view(site, *view);
      } else if (!computes_on_views(site)) {
        make_tensors_of_views(node);
        visit(Site(small_, node));
      }
    }
    const std::string& output = model_.outputs.front().name;
    if (views_.contains(output)) throw Unanalysable("{}", views_.at(output).second);
    // What worked out the shapes for a chain of views goes with the chain.
    return {without_unused(std::move(freed_), output), growth_, assumes_ratios_};
  }

 private:
  void visit(const Site& site) {
    const OnnxNode& node = site.node();
    OnnxNodes nodes = is_declared_ && site.reads_pixels() ? as_global_pooling(site) : OnnxNodes{};
    if (nodes.empty()) nodes = {node};
    if (!follows_size(nodes)) {
      nodes = is_declared_ ? mended(site) : OnnxNodes{};
      if (nodes.empty() || !follows_size(nodes)) refuse(site);
      assumes_ratios_ |= nodes.back().origin.op == "Resize" || nodes.back().origin.op == "Upsample";
    }
    const Value* result = small_.find(node.outputs[0]);
    if (is_declared_ && result != nullptr && hidden_.is_hidden_in(site, *result, small_)) {
      refuse(site);
    }
    freed_.insert(freed_.end(), nodes.begin(), nodes.end());
    if (const auto* image = std::get_if<Image>(result);
        image != nullptr && !small_.node(*image).is_global)
      latest_[{small_.node(*image).shape.size, image->layout}] = node.outputs[0];
  }

  // A statistic that is spread over a fixed size is meant for the latest image of that size.
  OnnxNodes mended(const Site& site) const {
    if (site.reads_pixels()) return with_relative_size(site);
    const auto* made = std::get_if<Image>(small_.find(site.node().outputs[0]));
    if (made == nullptr || !is_spread(site.nodes(), made->node)) return {};
    const auto like = latest_.find({small_.node(*made).shape.size, made->layout});
    if (like == latest_.end()) return {};
    Replacement nodes(site.node());
    nodes.spread(site.node().inputs[0], like->second, made->layout);
    return nodes.finish();
  }

  // The view that the node starts, changes or measures, if it does.
  std::optional<View> view_given_to(const Site& site) const {
    if (!site.has(0)) return std::nullopt;
    const std::string& input = site.node().inputs[0];
    const bool changes = View::is_changed_by(site.op());
    if (views_.contains(input) && (changes || site.op() == "Shape")) return views_.at(input).first;
    // Lowering follows these two itself.
    if (!changes || !site.is<Image>(0) || site.op() == "Transpose" || site.op() == "Squeeze" ||
        site.image().layout.size() != 4 || site.is_global(site.image())) {
      return std::nullopt;
    }
    return View(input, site.image().layout, site.shape(site.image()));
  }

  void visit_view(const Site& site, const View& given) {
    const OnnxNode& node = site.node();
    if (site.op() == "Shape") return define(node.outputs[0], shape_constant(site, given.dims()));
    settle(site, given.changed(site));
  }

  bool computes_on_views(const Site& site) {
    std::vector<const View*> views;
    for (const std::string& input : site.node().inputs)
      views.push_back(views_.contains(input) ? &views_.at(input).first : nullptr);
    if (std::ranges::count(views, nullptr) == std::ssize(views)) return false;
    ViewArithmetic arithmetic(site, views);
    const std::optional<View> result = arithmetic.result();
    if (!result) return false;
    for (const OnnxNode& node : arithmetic.nodes()) visit(Site(small_, node));
    settle(site, *result);
    return true;
  }

  void make_tensors_of_views(const OnnxNode& reader) {
    for (const std::string& input : reader.inputs) {
      if (!views_.contains(input) || !tensors_.insert(input).second) continue;
      const auto& [view, why] = views_.at(input);
      const OnnxNodes nodes = ViewArithmetic::as_tensor(view, input);
      if (nodes.empty()) throw Unanalysable("{}", why);
      for (const OnnxNode& node : nodes) visit(Site(small_, node));
    }
  }

  // `view` is the node's result.
  void settle(const Site& site, const View& view) {
    const OnnxNode& node = site.node();
    if (const auto image = view.as_image()) {
      OnnxNode last = node;
      last.outputs[0] += "/image";
      OnnxNodes nodes = as_operators(*image, last);
      nodes.back().outputs = {node.outputs[0]};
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
    if (image == nullptr || small_.node(*image).is_global) return true;
    const Shape small = small_.node(*image).shape;
    const auto* grown = std::get_if<Image>(large_.find(output));
    if (grown == nullptr) return false;
    const Shape large = large_.node(*grown).shape;
    return large.channels == small.channels && large.size[kY] > small.size[kY] &&
           large.size[kX] > small.size[kX];
  }

  void check_stride(const OnnxNode& node) const {
    const auto* made = std::get_if<Image>(small_.find(node.outputs[0]));
    const auto* given =
        node.inputs.empty() ? nullptr : std::get_if<Image>(small_.find(node.inputs[0]));
    if (made == nullptr || given == nullptr || made->node == given->node ||
        small_.node(*given).is_global)
      return;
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
  int64_t growth_;
  bool assumes_ratios_ = false;
  Lowering small_;
  Lowering large_;
  // Each with what to say if it never becomes an image again.
  std::unordered_map<std::string, std::pair<View, std::string>> views_;
  std::unordered_set<std::string> tensors_;  // The views that the freed graph makes too.
  std::map<std::pair<Size, std::string>, std::string> latest_;  // Images, by size and layout.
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
      return SizeFreer(model, input, layout, is_declared, growth).run();
    } catch (const GrowthLacks& lack) {
      growth *= lack.factor;
    }
  }
  throw Unanalysable("its strides multiply to more than flatout can follow");
}

}  // namespace flatout::graph
