#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

#include "engines/engines.h"
#include "engines/shared/runner.h"

namespace flatout::engines {
namespace {

constexpr Size kImage{660, 1030};

class Waves : public PixelSource {
 public:
  void await(int64_t /*row_end*/) override {}
  void read(int64_t y, Range columns, Samples to) const override {
    for (float* channel : to.channels) {
      for (int64_t i = 0; i < columns.size(); ++i) {
        const int64_t place = std::clamp<int64_t>(y, 0, kImage[kY] - 1) *
                              std::clamp<int64_t>(columns.begin + i, 0, kImage[kX] - 1);
        channel[i * to.stride] = static_cast<float>(place % 251) / 251;
      }
    }
  }
};

// Keeps the first channel. A target that fails is stood in for by one write that does.
class Canvas : public PixelSink {
 public:
  explicit Canvas(int64_t failing_row = -1) : failing_row_(failing_row) {}

  void await(int64_t /*row_end*/) override {}
  void write(int64_t y, Range columns, Samples from) override {
    if (int64_t expected = y; failing_row_.compare_exchange_strong(expected, -1))
      throw Error("the device is lost");
    for (int64_t i = 0; i < columns.size(); ++i)
      values[y * kImage[kX] + columns.begin + i] = from.channels[0][i * from.stride];
  }
  void finished(Rect /*area*/) override {}

  std::vector<float> values = std::vector<float>(kImage[kY] * kImage[kX], NAN);

 private:
  std::atomic<int64_t> failing_row_;
};

TEST(SharedRunner, TheOthersDoTheWorkOfATargetThatFailsMidway) {
  const graph::Network network(graph::read_onnx(FLATOUT_SOURCE "/examples/denoise.onnx"));
  Waves source;
  const Target one = parse_target("native:cpu,threads=1");
  const ImageJob job{
      network, kImage, source, one, 1, {}, [](const Shape&) { return Budget{"", 1e9, 1e9}; }};
  Canvas expected;
  make_image_runner(job)->run(expected);

  for (const int64_t row : {5, 400, 659}) {
    Canvas canvas(row);
    const auto runner = shared::make_runner(job, {one, one});
    runner->run(canvas);
    EXPECT_TRUE(std::ranges::equal(canvas.values, expected.values, [](float a, float b) {
      return std::abs(a - b) < 1e-4;
    })) << row;
    records::RunRecord record;
    runner->describe(record);
    EXPECT_TRUE(record.notes.back().ends_with("the device is lost"));
    EXPECT_NEAR(record.shares[0].second + record.shares[1].second, 1, 1e-9);
  }
}

}  // namespace
}  // namespace flatout::engines
