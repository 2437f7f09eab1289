#include "stream/fusion.h"

#include <cmath>
#include <utility>

#include "core/overloaded.h"

namespace flatout::stream {
namespace {

using graph::Function;

bool is_concatenation(const graph::Channels& channels, int64_t available) {
  int64_t expected = 0;
  return std::ssize(channels.picks) == available &&
         std::ranges::all_of(channels.picks, [&](int64_t pick) { return pick == expected++; });
}

bool repeats(const graph::Resize& resize, int64_t factor) {
  return resize.resample[kY].repeats() == factor && resize.resample[kX].repeats() == factor;
}

bool all_equal(const std::vector<float>& values, float to) {
  return !values.empty() && std::ranges::count(values, to) == std::ssize(values);
}

bool does_nothing(const graph::Node& node, const Shape& input) {
  if (node.shape != input) return false;
  return std::visit(
      Overloaded{
          [](const graph::Pad& pad) {
            return pad.border[kY].before == 0 && pad.border[kX].before == 0;
          },
          [](const graph::Resize& resize) { return repeats(resize, 1); },
          [](const graph::DepthToSpace&) { return true; },
          [&](const graph::Channels& picks) { return is_concatenation(picks, input.channels); },
          [](const graph::Pointwise& pointwise) {
            return (pointwise.function == Function::kMultiply &&
                    all_equal(pointwise.constant, 1)) ||
                   (pointwise.function == Function::kMin &&
                    all_equal(pointwise.constant, INFINITY)) ||
                   (pointwise.function == Function::kMax &&
                    all_equal(pointwise.constant, -INFINITY));
          },
          [](const auto&) { return false; },
      },
      node.op);
}

std::optional<Function> with_operands_exchanged(Function function) {
  if (function == Function::kSubtract) return Function::kSubtractFrom;
  if (function == Function::kDivide) return Function::kDivideInto;
  return function == Function::kPRelu ? std::nullopt : std::optional(function);
}

// Makes `function` part of the channel's own arithmetic, if it can be.
bool absorb(ConvChannel& channel, Function function, float operand) {
  if (channel.slope != 1 || !std::isfinite(operand)) return false;
  const auto affine = [&](float times, float plus) {
    channel.gain *= times;
    channel.bias = channel.bias * times + plus;
    return std::isfinite(times);
  };
  switch (function) {
    case Function::kAdd:
      return affine(1, operand);
    case Function::kSubtract:
      return affine(1, -operand);
    case Function::kSubtractFrom:
      return affine(-1, operand);
    case Function::kMultiply:
      return affine(operand, 0);
    case Function::kDivide:
      return affine(1 / operand, 0);
    case Function::kMax:
    case Function::kPRelu:
      channel.slope = operand;
      return function == Function::kPRelu || operand == 0;
    default:
      return false;
  }
}

bool is_bare_conv(const Stage& stage) {
  return std::holds_alternative<graph::Conv>(stage.op) && stage.finishes.empty();
}

bool absorb(Stage& stage, const graph::Pointwise& pointwise) {
  if (!is_bare_conv(stage) || pointwise.constant.empty()) return false;
  std::vector<ConvChannel> channels = stage.channels;
  for (size_t i = 0; i < channels.size(); ++i) {
    const float operand = pointwise.constant[i % pointwise.constant.size()];
    if (!absorb(channels[i], pointwise.function, operand)) return false;
  }
  stage.channels = std::move(channels);
  return true;
}

// Makes one stage for each node. A node that extends its input's stage takes that stage over,
// which is safe when nothing else reads the input; the stages left unread are dropped at the end.
class Fuser {
 public:
  Fuser(const graph::Graph& graph, const ConvAbilities& abilities)
      : nodes_(graph.nodes), abilities_(abilities), readers_(nodes_.size()) {
    std::vector<int> stands_for;
    for (graph::Node& node : nodes_) {
      for (int& input : node.inputs) input = stands_for[input];
      const bool skip = node.inputs.size() == 1 && does_nothing(node, nodes_[node.inputs[0]].shape);
      stands_for.push_back(skip ? node.inputs[0] : static_cast<int>(stands_for.size()));
      if (skip) node = {};
      for (const int input : node.inputs) ++readers_[input];
    }
    nodes_.resize(stands_for.back() + 1);
  }

  Stages run() {
    for (const graph::Node& node : nodes_) {
      Stage stage = make_stage(node);
      stage.shape = node.shape;
      if (stage.origin.op.empty()) stage.origin = node.origin;
      stages_.push_back(std::move(stage));
    }
    return without_unread_stages();
  }

 private:
  Stage make_stage(const graph::Node& node) {
    if (const auto* pointwise = std::get_if<graph::Pointwise>(&node.op)) {
      return finish(node, *pointwise);
    }
    if (node.inputs.size() == 1 && readers_[node.inputs[0]] == 1) {
      Stage& input = stages_[node.inputs[0]];
      if (rearrange_conv(input, node)) return std::exchange(input, {});
    }
    Stage stage = plain_stage(node.op, node.inputs);
    if (const auto* conv = std::get_if<graph::Conv>(&node.op)) {
      for (const float bias : conv->bias) {
        stage.channels.push_back({.filter = std::ssize(stage.channels), .bias = bias});
      }
      if (abilities_.reads_several_sources(stage)) read_through_concatenations(stage);
      if (abilities_.reads_doubled(stage)) read_through_doublings(stage);
    } else if (std::holds_alternative<graph::Channels>(node.op)) {
      read_through_concatenations(stage);
    }
    return stage;
  }

  Stage plain_stage(const graph::Op& op, const std::vector<int>& inputs) const {
    Stage stage;
    stage.op = op;
    stage.flops_per_pixel = graph::flops_per_pixel(op);
    for (const int input : inputs) {
      stage.sources.push_back({input});
      stage.input_size = nodes_[input].shape.size;
    }
    return stage;
  }

  Stage finish(const graph::Node& node, graph::Pointwise pointwise) {
    int host = node.inputs[0];
    int operand = node.inputs.size() == 2 ? node.inputs[1] : -1;
    const auto exchanged = with_operands_exchanged(pointwise.function);
    // The later input is the one that is still in the cache.
    const auto fitness = [&](int input) {
      return std::tuple(!graph::is_spread(nodes_, input), readers_[input] == 1, input);
    };
    if (operand >= 0 && exchanged && fitness(operand) > fitness(host)) {
      std::swap(host, operand);
      pointwise.function = *exchanged;
    }
    const bool is_spread = operand >= 0 && graph::is_spread(nodes_, operand);
    if (is_spread) operand = nodes_[operand].inputs.front();
    const bool takes_over = readers_[host] == 1 && !is_image(nodes_[host].op);
    Stage stage = takes_over ? std::exchange(stages_[host], {}) : plain_stage(graph::Pad{}, {host});
    if (!absorb(stage, pointwise))
      stage.finishes.push_back({std::move(pointwise), operand, is_spread});
    return stage;
  }

  // Lets a convolution make its channels in the order, and at the places, that `node` wants them.
  bool rearrange_conv(Stage& stage, const graph::Node& node) const {
    if (!is_bare_conv(stage) || stage.block != Size{1, 1} ||
        std::get<graph::Conv>(stage.op).groups > 1) {
      return false;
    }
    std::vector<ConvChannel> channels;
    const auto* blocks = std::get_if<graph::DepthToSpace>(&node.op);
    if (const auto* picked = std::get_if<graph::Channels>(&node.op)) {
      for (const int64_t pick : picked->picks) channels.push_back(stage.channels[pick]);
    } else if (blocks != nullptr && abilities_.fills_blocks(stage, node.shape.channels)) {
      const int64_t count = node.shape.channels;
      for (int64_t i = 0; i < count * blocks->area(); ++i) {
        channels.push_back(stage.channels[blocks->coarse_channel(i % count, count, i / count)]);
      }
      stage.block = blocks->block;
      stage.flops_per_pixel /= static_cast<double>(blocks->area());
    } else {
      return false;
    }
    stage.channels = std::move(channels);
    return true;
  }

  void read_through_concatenations(Stage& stage) const {
    std::vector<Source> sources;
    for (const Source source : stage.sources) {
      const Stage& from = stages_[source.stage];
      int64_t available = 0;
      for (const Source part : from.sources) available += nodes_[part.stage].shape.channels;
      const auto* channels = std::get_if<graph::Channels>(&from.op);
      if (channels != nullptr && from.finishes.empty() && is_concatenation(*channels, available)) {
        sources.insert(sources.end(), from.sources.begin(), from.sources.end());
      } else {
        sources.push_back(source);
      }
    }
    stage.sources = std::move(sources);
  }

  void read_through_doublings(Stage& stage) const {
    for (Source& source : stage.sources) {
      const Stage& from = stages_[source.stage];
      const auto* resize = std::get_if<graph::Resize>(&from.op);
      if (resize != nullptr && from.finishes.empty() && repeats(*resize, 2)) {
        source = {from.sources[0].stage, true};
      }
    }
  }

  Stages without_unread_stages() {
    const auto for_each_link = [](Stage& stage, const std::function<void(int&)>& visit) {
      for (Source& source : stage.sources) visit(source.stage);
      for (Finish& finish : stage.finishes) {
        if (finish.operand >= 0) visit(finish.operand);
      }
    };
    std::vector<bool> read(stages_.size());
    read.back() = true;
    for (size_t i = stages_.size(); i-- > 0;) {
      if (read[i]) for_each_link(stages_[i], [&](int link) { read[link] = true; });
    }
    Stages kept;
    std::vector<int> new_index;
    for (size_t i = 0; i < stages_.size(); ++i) {
      new_index.push_back(static_cast<int>(kept.size()));
      if (!read[i]) continue;
      for_each_link(stages_[i], [&](int& link) { link = new_index[link]; });
      kept.push_back(std::move(stages_[i]));
    }
    return kept;
  }

  std::vector<graph::Node> nodes_;
  const ConvAbilities& abilities_;
  std::vector<int> readers_;

  Stages stages_;
};

}  // namespace

Stages fuse(const graph::Graph& graph, const ConvAbilities& abilities) {
  return Fuser(graph, abilities).run();
}

}  // namespace flatout::stream
