#include "graph/axis.h"

#include <gtest/gtest.h>

#include <random>

namespace flatout::graph {
namespace {

class Dice {
 public:
  int64_t operator()(int64_t least, int64_t most) {
    return std::uniform_int_distribution<int64_t>(least, most)(random_);
  }
  Range range_in(int64_t size) {
    const int64_t begin = (*this)(0, size - 1);
    return {begin, (*this)(begin + 1, size)};
  }

 private:
  std::mt19937_64 random_{1};
};

template <class Map>
Range hull_of_taps(const Map& map, Range out, int64_t input_size) {
  Range found;
  for (int64_t position = out.begin; position < out.end; ++position) {
    const Taps taps = map.taps(position, input_size);
    for (int i = 0; i < taps.count; ++i) found = hull(found, {taps.source[i], taps.source[i] + 1});
  }
  return found;
}

TEST(Window, KnowsWhichTapsAndOutputsLieInside) {
  Dice roll;
  for (int trial = 0; trial < 2000; ++trial) {
    const Window window{roll(1, 5), roll(1, 3), roll(1, 3), roll(0, 6), roll(0, 6)};
    const Range inputs{0, roll(1, 30)};
    const int64_t out = roll(0, 12);
    bool all_inside = true;
    for (int64_t tap = 0; tap < window.kernel; ++tap) {
      const bool inside = inputs.contains(window.source(out, tap));
      all_inside = all_inside && inside;
      ASSERT_EQ(window.taps_in(out, inputs).contains(tap), inside);
      ASSERT_TRUE(!inside ||
                  window.needs({out, out + 1}, inputs.end).contains(window.source(out, tap)));
    }
    ASSERT_EQ(window.outputs_inside(inputs).contains(out), all_inside);
  }
}

TEST(Window, RoundsItsOutputSizeAsOnnxDoes) {
  const Window pool{.kernel = 2, .stride = 2};
  EXPECT_EQ(pool.output_size(5), 2);
  EXPECT_EQ(pool.output_size(5, true), 3);
  EXPECT_EQ(pool.output_size(1), 0);
  EXPECT_EQ((Window{2, 2, 1, 1, 1}).output_size(3, true), 2);
}

TEST(Border, NeedsEveryPixelThatItReads) {
  Dice roll;
  for (int trial = 0; trial < 2000; ++trial) {
    const int64_t size = roll(1, 12);
    const Border border{static_cast<Border::Mode>(roll(0, 2)), roll(0, size - 1)};
    const Range out = roll.range_in(border.before + size + roll(0, size - 1));
    const Range read = hull_of_taps(border, out, size);
    ASSERT_TRUE(read.empty() || border.needs(out, size).contains(read));
  }
}

TEST(Resample, NeedsExactlyThePixelsThatItReadsWithWeightsThatSumToOne) {
  Dice roll;
  for (int trial = 0; trial < 2000; ++trial) {
    const int64_t in = roll(1, 20);
    const int64_t out = roll(1, 40);
    const Resample half_pixel{static_cast<Resample::Filter>(roll(0, 5)),
                              static_cast<double>(2 * in), static_cast<double>(in - out),
                              static_cast<double>(2 * out)};
    const Range part = roll.range_in(out);
    ASSERT_EQ(half_pixel.needs(part, in), hull_of_taps(half_pixel, part, in));
    const auto weight = half_pixel.taps(part.begin, in).weight;
    ASSERT_NEAR(weight[0] + weight[1] + weight[2] + weight[3], 1, 1e-6);
  }
}

TEST(Resample, StaysExactMillionsOfPixelsIn) {
  const Resample by_three{Resample::Filter::kFloor, 1, 0, 3};
  EXPECT_EQ(by_three.repeats(), 3);
  EXPECT_EQ(by_three.taps(29'999'999, 20'000'000).source[0], 9'999'999);
  EXPECT_EQ(by_three.taps(30'000'000, 20'000'000).source[0], 10'000'000);
  EXPECT_EQ((Resample{Resample::Filter::kCeil, 1, 0, 2}).repeats(), 0);
}

}  // namespace
}  // namespace flatout::graph
