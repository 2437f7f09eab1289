#pragma once

#include <cmath>
#include <random>

#include "graph/graph.h"

namespace flatout::graph {

// Makes graphs without ONNX. Each method returns the index of the node that it adds.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Shape& input) { graph_.nodes.push_back({Input{}, {}, input, {}}); }

  const Graph& graph() const { return graph_; }
  Shape shape(int node) const { return graph_.nodes[node].shape; }

  // Padded by half the kernel.
  int conv(int input, int64_t channels, int64_t kernel = 3, int64_t stride = 1,
           int64_t groups = 1) {
    const Window window{kernel, stride, 1, kernel / 2, kernel / 2};
    const int64_t fan_in = shape(input).channels / groups * kernel * kernel;
    const auto weights = std::make_shared<std::vector<float>>(
        noise(channels * fan_in, std::sqrt(3 / static_cast<float>(fan_in))));
    const auto [rows, columns] = shape(input).size;
    return add(Conv{{window, window}, groups, weights, noise(channels, 1), {}}, {input},
               {channels, {window.output_size(rows), window.output_size(columns)}});
  }
  int relu(int input) {
    return add(Pointwise{Function::kMax, std::vector<float>(shape(input).channels)}, {input},
               shape(input));
  }
  int doubled(int input) {
    const Resample twice{Resample::Filter::kFloor, 1, 0, 2};
    const auto [channels, size] = shape(input);
    return add(Resize{{twice, twice}}, {input}, {channels, {2 * size[kY], 2 * size[kX]}});
  }
  int concat(int first, int second) {
    Channels all;
    for (int64_t c = 0; c < shape(first).channels + shape(second).channels; ++c) {
      all.picks.push_back(c);
    }
    return add(all, {first, second}, {std::ssize(all.picks), shape(first).size});
  }
  int unet(int input, int64_t channels, int levels) {
    const int skip = relu(conv(input, channels));
    if (levels == 1) return skip;
    const int below = unet(conv(skip, channels, 3, 2), 2 * channels, levels - 1);
    return relu(conv(concat(doubled(below), skip), channels));
  }

  std::vector<float> noise(int64_t count, float limit) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution(-limit, limit)(random_);
    return values;
  }

 private:
  int add(Op op, std::vector<int> inputs, const Shape& shape) {
    graph_.nodes.push_back({std::move(op), std::move(inputs), shape, {}});
    return static_cast<int>(graph_.nodes.size()) - 1;
  }

  Graph graph_;
  std::mt19937 random_{1};
};

}  // namespace flatout::graph
