#include "measure/shapes.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace flatout::measure {
namespace {

graph::ModelFile two_inputs() {
  return {.path = "m.onnx",
          .inputs = {{"image:0", {}, {-1, 3, -1, -1}, {"n", "", "h", "w"}},
                     {"ids", {}, {-1, -1}, {"n", "length"}}}};
}

Shapes settled(const std::vector<std::string>& texts, const graph::ModelFile& model = two_inputs(),
               std::optional<Size> image = {}) {
  return settle_shapes(model, parse_shapes(texts, model), image);
}

TEST(Shapes, TakesEachVendorsSpelling) {
  const std::vector<std::vector<std::string>> spellings{
      {"image:0=2x3x32x48", "ids=2x7"},
      {"'image:0':2x3x32x48,ids:2x7"},
      {"image:0:2x3x32x48,ids:2x7"},
      {"image:0[2,3,32,48],ids[2,7]"},
      {"[2, 3, 32, 48],[2, 7]"},
      {"2,3,32,48:2,7"},
      {"2X3X32X48", "2x7"},
      {"ids=(2, 7)", "image:0=2,3,32,48"},
      {"n:2", "h:32", "w=48", "length:7"},
  };
  for (const auto& texts : spellings) {
    const Shapes shapes = settled(texts);
    EXPECT_EQ(shapes.at(shapes.asked_batch), (std::vector<Dims>{{2, 3, 32, 48}, {2, 7}}))
        << texts[0];
    EXPECT_TRUE(shapes.notes.empty());
  }
}

TEST(Shapes, RefusesWhatDoesNotFit) {
  for (const char* text :
       {"other=1x2", "ids=1x2x3", "ids=", "ids=1x-2", "1,3,4,4:1,2:1", "ids[1,?]"}) {
    EXPECT_THROW(settled({text}), UsageError) << text;
  }
}

TEST(Shapes, GuessesFreeSizesAndSaysSo) {
  const Shapes shapes = settled({});
  EXPECT_EQ(shapes.at(5), (std::vector<Dims>{{5, 3, 256, 256}, {5, 128}}));
  EXPECT_EQ(shapes.notes.size(), 2);
}

TEST(Shapes, PutsAnImageInEitherLayout) {
  EXPECT_EQ(settled({}, two_inputs(), Size{20, 30}).unit[0], (Dims{1, 3, 20, 30}));
  const graph::ModelFile last{.inputs = {{"x", {}, {1, -1, -1, 3}, {"", "", "", ""}}}};
  EXPECT_EQ(settled({}, last, Size{20, 30}).unit[0], (Dims{1, 20, 30, 3}));
}

TEST(Shapes, FindsTheBatchWhereverItIs) {
  const graph::ModelFile sequence_first{
      .inputs = {{"x", {}, {10, -1, 8}, {"", "batch_size", ""}}, {"scale", {}, {1}, {""}}}};
  EXPECT_EQ(settled({}, sequence_first).at(4), (std::vector<Dims>{{10, 4, 8}, {1}}));
  const graph::ModelFile one_image{.inputs = {{"x", {}, {3, 64, 64}, {"", "", ""}}}};
  EXPECT_EQ(settled({}, one_image).asked_batch, 1);
  EXPECT_THROW(settled({}, one_image).at(2), Error);
  const graph::ModelFile spectrum{.inputs = {{"x", {}, {96, 64}, {"", ""}}}, .output_rows = {1}};
  EXPECT_FALSE(settled({}, spectrum).has_batch());
  const graph::ModelFile four{.inputs = {{"x", {}, {4, 10}, {"", ""}}}};
  EXPECT_EQ(settled({}, four).asked_batch, 4);
  EXPECT_THROW(settled({}, four).at(6), Error);
}

}  // namespace
}  // namespace flatout::measure
