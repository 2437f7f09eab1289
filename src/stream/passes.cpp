#include "stream/passes.h"

#include <set>

namespace flatout::stream {
namespace {

using graph::Keep;
using graph::Node;

// On one core, through the page cache. Only their proportions matter.
constexpr double kNsToLoadByte = 0.15;
constexpr double kNsToStoreByte = 0.4;
constexpr double kNsToDecodeByte = 0.5;
constexpr double kNsToMakeByte = 0.02;
constexpr double kNsPerFlop = 0.005;

int64_t bytes_of(const Shape& shape) {
  return shape.size[kY] * shape.size[kX] * shape.channels * static_cast<int64_t>(sizeof(float));
}

class Cutter {
 public:
  explicit Cutter(const graph::Graph& graph)
      : graph_(graph), nodes_(graph.nodes), result_(static_cast<int>(nodes_.size()) - 1) {
    std::vector<size_t> first_pass(nodes_.size());
    for (int i = 0; i <= result_; ++i) {
      for (const int input : nodes_[i].inputs)
        first_pass[i] = std::max(first_pass[i], first_pass[input]);
      if (!is_statistic(i)) continue;
      targets_.resize(std::max(targets_.size(), first_pass[i] + 1));
      targets_[first_pass[i]++].insert(nodes_[i].inputs.front());
    }
    targets_.push_back({result_});
  }

  Passes run() {
    for (size_t pass = 0; pass < targets_.size(); ++pass) {
      const std::vector<bool> in_pass =
          reached_from(targets_[pass], std::vector<bool>(nodes_.size()));
      for (auto& [node, life] : lives_) {
        if (in_pass[node]) life.end = static_cast<int64_t>(pass) + 1;
      }
      const std::set<int> stores = choose_stores(pass, in_pass);
      passes_.graphs.push_back(graph_of(pass, in_pass, stores));
      for (const int node : stores) lives_[node] = Range{0, 1}.shifted(static_cast<int64_t>(pass));
    }
    place_stores();
    return std::move(passes_);
  }

 private:
  bool is_statistic(int node) const {
    return std::holds_alternative<graph::Statistic>(nodes_[node].op);
  }
  bool is_at_hand(int node) const { return is_statistic(node) || lives_.contains(node); }

  // The walk back ends at what is at hand, and at `ends`.
  std::vector<bool> reached_from(const std::set<int>& targets,
                                 const std::vector<bool>& ends) const {
    std::vector<bool> reached(nodes_.size());
    for (int i = result_; i >= 0; --i) {
      reached[i] = reached[i] || targets.contains(i);
      if (!reached[i] || ends[i] || is_at_hand(i)) continue;
      for (const int input : nodes_[i].inputs) reached[input] = true;
    }
    return reached;
  }

  // For each node, whether storing it beats making it again from what is, or could be, stored.
  std::vector<bool> worth_storing() const {
    std::vector<bool> is_worth(nodes_.size());
    std::vector<double> ns(nodes_.size());
    for (int i = 0; i <= result_; ++i) {
      const Node& node = nodes_[i];
      if (node.is_global || graph::is_spread(nodes_, i)) continue;
      const auto bytes = static_cast<double>(bytes_of(node.shape));
      if (i == 0 || is_at_hand(i)) {
        ns[i] = bytes * (i == 0 ? kNsToDecodeByte : kNsToLoadByte);
        continue;
      }
      ns[i] = bytes * kNsToMakeByte +
              node.shape.pixels() * graph::flops_per_pixel(node.op) * kNsPerFlop;
      for (const int input : std::set(node.inputs.begin(), node.inputs.end())) ns[i] += ns[input];
      const double stored_ns = bytes * (kNsToStoreByte + kNsToLoadByte);
      is_worth[i] = stored_ns < ns[i];
      ns[i] = std::min(ns[i], stored_ns);
    }
    return is_worth;
  }

  std::set<int> choose_stores(size_t pass, const std::vector<bool>& in_pass) const {
    std::set<int> later;
    for (size_t other = pass + 1; other < targets_.size(); ++other)
      later.insert(targets_[other].begin(), targets_[other].end());
    std::vector<bool> storable = worth_storing();
    for (int i = 0; i <= result_; ++i) storable[i] = storable[i] && in_pass[i];
    const std::vector<bool> needed = reached_from(later, storable);
    std::set<int> stores;
    for (int i = 0; i <= result_; ++i) {
      if (needed[i] && storable[i]) stores.insert(i);
    }
    return stores;
  }

  graph::Graph graph_of(size_t pass, const std::vector<bool>& in_pass,
                        const std::set<int>& stores) const {
    graph::Graph graph{{}, graph_.output_layout};
    std::vector<int> new_index(nodes_.size());
    for (int i = 0; i <= result_; ++i) {
      if (!in_pass[i]) continue;
      new_index[i] = static_cast<int>(graph.nodes.size());
      Node& node = graph.nodes.emplace_back(nodes_[i]);
      if (auto* statistic = std::get_if<graph::Statistic>(&node.op))
        statistic->of = node.inputs.front();
      if (lives_.contains(i)) node.op = graph::Input{i};
      if (is_at_hand(i)) node.inputs.clear();
      for (int& input : node.inputs) input = new_index[input];
    }
    if (pass + 1 == targets_.size()) return graph;

    // The coarsest, so that each of its positions stands for some of every other's.
    Size size{INT64_MAX, INT64_MAX};
    const std::array kept{std::pair(Keep::Kind::kPixels, &stores),
                          std::pair(Keep::Kind::kSummary, &targets_[pass])};
    for (const auto& [kind, nodes] : kept) {
      for (const int node : *nodes) {
        for (const Axis axis : kAxes)
          size[axis] = std::min(size[axis], nodes_[node].shape.size[axis]);
      }
    }
    Node end{Keep{.size = size}, {}, {1, size}, {"Keep", "pass"}};
    for (const auto& [kind, nodes] : kept) {
      for (const int node : *nodes) {
        end.inputs.push_back(static_cast<int>(graph.nodes.size()));
        graph.nodes.push_back({Keep{kind, node, size},
                               {new_index[node]},
                               end.shape,
                               {"Keep", nodes_[node].origin.name}});
      }
    }
    graph.nodes.push_back(end);
    return graph;
  }

  // The largest first, each at the lowest place that is free for all its life.
  void place_stores() {
    std::multimap<int64_t, int, std::greater<>> by_size;
    for (const auto& [node, life] : lives_) by_size.emplace(bytes_of(nodes_[node].shape), node);
    std::multimap<int64_t, int> by_offset;
    for (const auto& [bytes, node] : by_size) {
      int64_t offset = 0;
      for (const auto& [start, other] : by_offset) {
        if (start < offset + bytes && !lives_[other].within(lives_[node]).empty())
          offset = std::max(offset, start + bytes_of(nodes_[other].shape));
      }
      by_offset.emplace(offset, node);
      passes_.stored[node] = {nodes_[node].shape, offset};
      passes_.stored_bytes = std::max(passes_.stored_bytes, offset + bytes);
    }
  }

  const graph::Graph& graph_;
  const std::vector<Node>& nodes_;
  int result_;
  // Of each pass: the nodes that it summarises, or the result.
  std::vector<std::set<int>> targets_;
  std::map<int, Range> lives_;  // Of stored nodes, in passes.
  Passes passes_;
};

}  // namespace

Passes cut_into_passes(const graph::Graph& graph) { return Cutter(graph).run(); }

}  // namespace flatout::stream
