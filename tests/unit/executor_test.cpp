// The convolution kernels of every instruction set, against plain loops in double precision.

#include "stream/cpu/executor.h"

#include <gtest/gtest.h>

#include "core/overloaded.h"
#include "graph_builder.h"

namespace flatout::stream::cpu {
namespace {

class Picture : public PixelSource, public PixelSink {
 public:
  explicit Picture(const Shape& shape)
      : shape_(shape), values_(shape.channels * shape.size[kY] * shape.size[kX]) {}

  const Shape& shape() const { return shape_; }
  std::vector<double>& values() { return values_; }
  // Zero outside.
  double get(int64_t c, int64_t y, int64_t x) const {
    return shape_.extent(kY).contains(y) && shape_.extent(kX).contains(x) ? values_[index(c, y, x)]
                                                                          : 0;
  }

  void await(int64_t /*row_end*/) override {}
  void finished(Rect /*area*/) override {}
  void read(int64_t y, Range columns, Samples to) const override {
    for (int64_t c = 0; c < shape_.channels; ++c) {
      for (int64_t i = 0; i < columns.size(); ++i) {
        to.channels[c][i * to.stride] = static_cast<float>(get(c, y, columns.begin + i));
      }
    }
  }
  void write(int64_t y, Range columns, Samples from) override {
    for (int64_t c = 0; c < shape_.channels; ++c) {
      for (int64_t i = 0; i < columns.size(); ++i) {
        values_[index(c, y, columns.begin + i)] = from.channels[c][i * from.stride];
      }
    }
  }

 private:
  size_t index(int64_t c, int64_t y, int64_t x) const {
    return (c * shape_.size[kY] + y) * shape_.size[kX] + x;
  }

  Shape shape_;
  std::vector<double> values_;
};

double convolve(const graph::Conv& conv, const Picture& in, int64_t c, int64_t y, int64_t x) {
  const auto& [down, across] = conv.window;
  const int64_t inputs = in.shape().channels / conv.groups;
  const int64_t first = c / (std::ssize(conv.bias) / conv.groups) * inputs;
  const float* weight = &(*conv.weights)[c * inputs * conv.taps()];
  double sum = conv.bias[c];
  for (int64_t k = first; k < first + inputs; ++k) {
    for (int64_t tap = 0; tap < conv.taps(); ++tap) {
      sum += *weight++ *
             in.get(k, down.source(y, tap / across.kernel), across.source(x, tap % across.kernel));
    }
  }
  return sum;
}

// Knows only what GraphBuilder makes.
Picture evaluate(const graph::Graph& graph, const Picture& image) {
  std::vector<Picture> made{image};
  for (const graph::Node& node : std::span(graph.nodes).subspan(1)) {
    const Picture& in = made[node.inputs.front()];
    const Picture& last_in = made[node.inputs.back()];
    Picture out(node.shape);
    const auto [height, width] = node.shape.size;
    for (int64_t i = 0; i < std::ssize(out.values()); ++i) {
      const int64_t c = i / width / height;
      const int64_t y = i / width % height;
      const int64_t x = i % width;
      const int64_t beyond = c - in.shape().channels;
      out.values()[i] =
          std::visit(Overloaded{
                         [&](const graph::Conv& conv) { return convolve(conv, in, c, y, x); },
                         [&](const graph::Pointwise&) { return std::max(in.get(c, y, x), 0.0); },
                         [&](const graph::Resize&) { return in.get(c, y / 2, x / 2); },
                         [&](const auto& /*concatenation*/) {
                           return beyond < 0 ? in.get(c, y, x) : last_in.get(beyond, y, x);
                         },
                     },
                     node.op);
    }
    made.push_back(std::move(out));
  }
  return made.back();
}

// A tenth of the promised 1e-4, which leaves room for networks ten times as deep.
void expect_exact(graph::GraphBuilder& builder, double share_of_zeros = 0, int64_t band = 37) {
  const graph::Graph& graph = builder.graph();
  Picture image(graph.input());
  std::ranges::copy(builder.noise(std::ssize(image.values()), 1), image.values().begin());
  std::mt19937 random(2);
  for (double& value : image.values()) {
    if (std::bernoulli_distribution(share_of_zeros)(random)) value = 0;
  }
  const std::vector<double> expected = evaluate(graph, image).values();
  const auto [least, most] = std::ranges::minmax(expected);
  for (const Kernels& kernels : available_kernels()) {
    Picture result(graph.output());
    Store store;
    Executor executor({graph, {}, {}}, kernels, std::make_shared<Workspace>(3));
    for (const Range columns : cut(graph.output().extent(kX), band)) {
      executor.run({graph.output().extent(kY), columns}, {}, image, result, store);
    }
    double error = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(std::isfinite(result.values()[i]));
      error = std::max(error, std::abs(result.values()[i] - expected[i]));
    }
    EXPECT_LE(error, 1e-5 * (most - least)) << kernels.name;
  }
}

TEST(Executor, RunsAUnet) {
  graph::GraphBuilder builder({3, {20, 52}});
  builder.unet(0, 11, 3);
  expect_exact(builder);
}

TEST(Executor, RunsAUnetThatIsWorthLargeTiles) {
  graph::GraphBuilder builder({3, {52, 244}});
  builder.unet(0, 9, 2);
  expect_exact(builder);
}

TEST(Executor, RunsEveryWidthOfPanel) {
  for (const int64_t channels : {1, 17, 48, 64, 100}) {
    graph::GraphBuilder builder({9, {6, 41}});
    builder.conv(builder.conv(0, channels), channels, 1);
    expect_exact(builder);
  }
}

TEST(Executor, CutsLargeKernelsIntoParts) {
  for (const int64_t kernel : {5, 7, 9}) {
    graph::GraphBuilder builder({9, {13, kernel == 5 ? 245 : 45}});
    builder.conv(0, 20, kernel);
    expect_exact(builder);
  }
}

TEST(Executor, RunsHeavyWeightsWithAllThreadsTogether) {
  graph::GraphBuilder builder({160, {5, 14}});
  builder.conv(0, 160);
  expect_exact(builder);
}

// Most channels of a block are left out, and each of the others is kept for a single pixel.
TEST(Executor, MissesNoLonePixelAmongZeros) {
  for (const int64_t kernel : {1, 3, 5}) {
    for (const Size size : {Size{13, 45}, Size{14, 244}}) {
      graph::GraphBuilder builder({19, size});
      builder.conv(builder.relu(0), 20, kernel);
      expect_exact(builder, 0.995);
    }
  }
}

TEST(Executor, MissesNoLonePixelInDoubledGroupedOrHeavyLayers) {
  for (const Size size : {Size{7, 23}, Size{7, 122}}) {
    graph::GraphBuilder doubled({19, size});
    const int up = doubled.doubled(doubled.relu(0));
    doubled.conv(doubled.concat(up, doubled.relu(doubled.doubled(0))), 20);
    expect_exact(doubled, 0.98);
  }
  graph::GraphBuilder grouped({36, {15, 90}});
  grouped.conv(grouped.relu(0), 48, 3, 2, 3);
  expect_exact(grouped, 0.9);
  graph::GraphBuilder heavy({160, {5, 30}});
  heavy.conv(heavy.relu(0), 160);
  expect_exact(heavy, 0.99);
}

TEST(Executor, RunsStridedGroupedAndDepthwiseConvolutions) {
  graph::GraphBuilder builder({6, {15, 90}});
  builder.conv(builder.conv(builder.conv(0, 36, 5, 2), 36, 3, 1, 36), 20, 3, 1, 4);
  expect_exact(builder);
}

// MobileNet's blocks, then a decoder whose skip connection must wait for them.
graph::GraphBuilder mobile(Size size) {
  graph::GraphBuilder builder({3, size});
  const int skip = builder.relu(builder.conv(0, 8, 1));
  int last = skip;
  for (const int64_t stride : {2, 1}) {
    const int wide = builder.relu(builder.conv(last, 40, 1));
    last = builder.conv(builder.relu(builder.conv(wide, 40, 3, stride, 40)), 10, 1);
  }
  builder.conv(builder.concat(builder.doubled(last), skip), 3, 1);
  return builder;
}

TEST(Executor, TakesPiecesOfColumnsThroughLightStages) {
  for (const int64_t band : {37, 333, 700}) {
    graph::GraphBuilder builder = mobile({42, 700});
    expect_exact(builder, 0, band);
  }
}

TEST(Executor, HoldsOnlyAWindowOfTheWideRowsInsideABlock) {
  const Executor executor({mobile({42, 700}).graph(), {}, {}}, available_kernels().front(),
                          std::make_shared<Workspace>(2));
  std::vector<int64_t> windows;
  for (size_t i = 0; i < executor.stages().size(); ++i) {
    EXPECT_LE(executor.traits()[i].repeats, 1.1);
    if (executor.stages()[i].shape.channels == 40)
      windows.push_back(executor.traits()[i].window_rows);
  }
  EXPECT_EQ(windows, (std::vector<int64_t>{3, 1, 3, 1}));
}

}  // namespace
}  // namespace flatout::stream::cpu
