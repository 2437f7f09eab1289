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

Value apply_rule(Site& site) {
  static const Rules folding = folding_rules();
  const bool reads_image = site.any<Image>();
  if (!reads_image && site.any<Summary>()) return carry_summary(site);
  const Rules& rules = reads_image ? image_rules() : folding;
  const auto rule = rules.find(site.op());
  if (rule == rules.end()) site.give_up("is an operator whose reach flatout can't work out");
  return rule->second(site);
}

}  // namespace

Lowering::Lowering(const OnnxModel& model, const Shape& input, const Layout& layout)
    : model_(model) {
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
  if (result == nullptr) throw Error("its output is not an image");
  if (result->layout.find('X') < result->layout.find('Y')) {
    throw Error("its output has rows and columns exchanged");
  }

  std::vector<bool> used(nodes_.size());
  used[result->node] = true;
  for (int i = result->node; i > 0; --i) {
    if (!used[i]) continue;
    for (const int input : nodes_[i].inputs) used[input] = true;
  }
  Graph graph{{}, result->layout};
  std::vector<int> new_index(nodes_.size());
  for (int i = 0; i <= result->node; ++i) {
    if (!used[i]) continue;
    new_index[i] = static_cast<int>(graph.nodes.size());
    for (int& input : graph.nodes.emplace_back(nodes_[i]).inputs) input = new_index[input];
  }
  return graph;
}

}  // namespace flatout::graph
