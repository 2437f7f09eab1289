#include "graph/lower/lowering.h"

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

const Rules& image_rules() {
  static const Rules rules = [] {
    Rules all = window_rules();
    all.merge(resize_rules());
    all.merge(arrangement_rules());
    all.merge(pointwise_rules());
    all.merge(reduction_rules());
    return all;
  }();
  return rules;
}

// Whatever is computed from summaries and constants alone is a summary again.
Value carry_summary(Site& site) {
  for (const char* spreads : {"Resize", "Upsample", "Expand", "Tile", "If", "Loop", "Scan"}) {
    site.require(site.op() != spreads, "spreads a value from the whole image over its pixels");
  }
  for (size_t i = 1; i < site.node().outputs.size(); ++i) site.set_output(i, Summary{});
  return Summary{};
}

Value apply_from(const Rules& rules, Site& site) {
  const auto rule = rules.find(site.op());
  if (rule == rules.end()) site.give_up("is an operator whose reach flatout can't work out");
  return rule->second(site);
}

Value apply_to_globals(Site& site) {
  static const Rules own = global_rules();
  if (site.any<Summary>()) return carry_summary(site);
  try {
    return apply_from(own.contains(site.op()) ? own : image_rules(), site);
  } catch (const Unanalysable&) {
    return carry_summary(site);
  }
}

Value apply_rule(Site& site) {
  static const Rules folding = folding_rules();
  if (site.reads_pixels()) return apply_from(image_rules(), site);
  if (site.any<Image>()) return apply_to_globals(site);
  const std::optional<Image> image =
      site.any<Summary>() ? finish_reduction(site) : spread_constant(site);
  if (image) return *image;
  return site.any<Summary>() ? carry_summary(site) : apply_from(folding, site);
}

}  // namespace

Lowering::Lowering(const OnnxModel& model, const Shape& input, const Layout& layout)
    : model_(model), input_layout_(layout) {
  const std::string& name = model.inputs.front().name;
  nodes_.push_back({Input{}, {}, input, {"input", name}});
  values_.emplace(name, Image{0, layout});
}

void Lowering::add(const OnnxNode& node) {
  if (is_weight(node.outputs.front())) return;
  Site site(*this, node);
  site.set_output(0, apply_rule(site));
}

const Value* Lowering::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

Graph Lowering::finish() const {
  const auto* result = std::get_if<Image>(find(model_.outputs.front().name));
  if (result == nullptr || node(*result).is_global) throw Error("its output is not an image");
  if (result->layout.find('X') < result->layout.find('Y')) {
    throw Error("its output has rows and columns exchanged");
  }
  return {nodes_behind(nodes_, result->node), result->layout};
}

}  // namespace flatout::graph
