#include "stream/preparation.h"

namespace flatout::stream {
namespace {

using graph::Function;

// Whether a constant that was just added, or imposed as a floor, keeps the node's values off zero.
bool is_kept_off_zero(const std::vector<graph::Node>& nodes, int index) {
  constexpr float kSafeDistance = 0.01F;
  const auto* last = std::get_if<graph::Pointwise>(&nodes[index].op);
  const bool is_ceiling = last != nullptr && last->function == Function::kMin &&
                          !last->constant.empty() &&
                          std::ranges::min(last->constant) >= kSafeDistance;
  if (is_ceiling) return is_kept_off_zero(nodes, nodes[index].inputs.front());
  return last != nullptr &&
         (last->function == Function::kAdd || last->function == Function::kMax) &&
         !last->constant.empty() && std::ranges::min(last->constant) >= kSafeDistance;
}

// For each node, whether it leads to a function that calls for caution.
std::vector<bool> leads_to_danger(const std::vector<graph::Node>& nodes, Caution caution) {
  std::vector<bool> leads(nodes.size());
  for (size_t i = nodes.size(); i-- > 0;) {
    const graph::Node& node = nodes[i];
    if (caution == Caution::kHighlights && bounds_values(node.op)) leads[i] = true;
    const auto* pointwise = std::get_if<graph::Pointwise>(&node.op);
    constexpr std::array kSingular{Function::kSqrt, Function::kLog, Function::kDivideInto};
    const bool is_singular =
        pointwise != nullptr &&
        (std::ranges::count(kSingular, pointwise->function) > 0 ||
         (pointwise->function == Function::kDivide && node.inputs.size() == 2));
    // A statistic averages errors out, and one that is near zero is noticed when it is known.
    if (node.is_global || (is_singular && graph::is_spread(nodes, node.inputs.back()) && !leads[i]))
      continue;
    if (!leads[i] && (!is_singular || is_kept_off_zero(nodes, node.inputs.back()))) continue;
    for (const int input : node.inputs) leads[input] = true;
  }
  return leads;
}

// Follows nodes back from their results. Each step gives -1 if the node is not what it looks for.
class Matcher {
 public:
  explicit Matcher(const std::vector<graph::Node>& nodes) : nodes_(nodes) {}

  // (x - mean(x)) / sqrt(mean((x - mean(x)) squared) + epsilon), across the channels.
  std::optional<graph::Node> layer_norm(int result) const {
    const int x = centred(operand(result, Function::kDivide, 0));
    const int padded = operand(widened(operand(result, Function::kDivide, 1)), Function::kSqrt, 0);
    const int square = mean_of(operand(padded, Function::kAdd, 0));
    const std::optional<float> epsilon = constant(padded);
    if (x < 0 || !epsilon || centred(operand(square, Function::kMultiply, 0)) != x ||
        centred(operand(square, Function::kMultiply, 1)) != x)
      return std::nullopt;
    graph::Node node = nodes_[result];
    node.op = graph::AcrossChannels{graph::AcrossChannels::Kind::kNormalise, *epsilon};
    node.inputs = {x};
    return node;
  }

 private:
  template <class Op>
  const Op* op_of(int node) const {
    return node < 0 ? nullptr : std::get_if<Op>(&nodes_[node].op);
  }

  int operand(int node, Function function, size_t which) const {
    const auto* op = op_of<graph::Pointwise>(node);
    return op != nullptr && op->function == function && which < nodes_[node].inputs.size()
               ? nodes_[node].inputs[which]
               : -1;
  }
  std::optional<float> constant(int node) const {
    const auto* op = op_of<graph::Pointwise>(node);
    return op != nullptr && op->constant.size() == 1 ? std::optional(op->constant.front())
                                                     : std::nullopt;
  }
  int widened(int node) const {
    const bool repeats = op_of<graph::Channels>(node) != nullptr && nodes_[node].inputs.size() == 1;
    return repeats ? nodes_[node].inputs.front() : -1;
  }
  int mean_of(int node) const {
    const int sum = operand(node, Function::kDivide, 0);
    const auto* op = op_of<graph::AcrossChannels>(sum);
    if (op == nullptr || op->kind != graph::AcrossChannels::Kind::kSum) return -1;
    const int x = nodes_[sum].inputs.front();
    return constant(node) == static_cast<float>(nodes_[x].shape.channels) ? x : -1;
  }
  int centred(int node) const {
    const int x = operand(node, Function::kSubtract, 0);
    return x == mean_of(widened(operand(node, Function::kSubtract, 1))) ? x : -1;
  }

  const std::vector<graph::Node>& nodes_;
};

}  // namespace

bool bounds_values(const graph::Op& op) {
  constexpr std::array kBounding{Function::kSigmoid, Function::kTanh, Function::kErf,
                                 Function::kMin};
  const auto* pointwise = std::get_if<graph::Pointwise>(&op);
  const auto* across = std::get_if<graph::AcrossChannels>(&op);
  using enum graph::AcrossChannels::Kind;
  return (pointwise != nullptr && std::ranges::count(kBounding, pointwise->function) > 0) ||
         (across != nullptr && across->kind != kSum && across->kind != kMax);
}

graph::Graph prepared(graph::Graph graph, Caution caution) {
  const std::vector<bool> is_sensitive = leads_to_danger(graph.nodes, caution);
  const int count = static_cast<int>(graph.nodes.size());
  for (int i = 0; i < count; ++i) {
    if (auto* conv = std::get_if<graph::Conv>(&graph.nodes[i].op))
      conv->must_round_locally = caution == Caution::kEverywhere || is_sensitive[i];
    if (const auto norm = Matcher(graph.nodes).layer_norm(i)) graph.nodes[i] = *norm;
  }
  graph.nodes = graph::nodes_behind(graph.nodes, count - 1);
  return graph;
}

}  // namespace flatout::stream
