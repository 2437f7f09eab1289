#include "core/tensor.h"

#include <gtest/gtest.h>

#include <cmath>

#include "engines/agreement.h"

namespace flatout {
namespace {

Tensor tensor_of(ElementType type, const std::vector<double>& values, int64_t rows = 1) {
  Tensor tensor = Tensor::zeros(type, {rows, std::ssize(values) / rows});
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, values[i]);
  return tensor;
}

records::Agreement agreement(ElementType type, const std::vector<double>& got,
                             const std::vector<double>& right, int64_t batch = 1) {
  return engines::agreement_of({{tensor_of(type, got, batch)}}, {{tensor_of(type, right, batch)}},
                               batch);
}

TEST(Tensor, EveryHalfSurvivesWidening) {
  const Tensor all = Tensor::zeros(ElementType::kFloat16, {1 << 16});
  auto* bits = reinterpret_cast<uint16_t*>(all.data.get());
  for (int i = 0; i < 1 << 16; ++i) bits[i] = static_cast<uint16_t>(i);
  const Tensor back = all.as(ElementType::kFloat32).as(ElementType::kFloat16);
  for (int i = 0; i < 1 << 16; ++i) {
    if (std::isnan(all.at(i))) continue;
    ASSERT_EQ(reinterpret_cast<uint16_t*>(back.data.get())[i], i);
  }
}

TEST(Tensor, RoundsToTheNearestValueOfItsType) {
  EXPECT_EQ(tensor_of(ElementType::kFloat16, {2049}).at(0), 2048);
  EXPECT_EQ(tensor_of(ElementType::kFloat16, {4095}).at(0), 4096);
  EXPECT_EQ(tensor_of(ElementType::kFloat16, {1e6}).at(0), INFINITY);
  EXPECT_EQ(tensor_of(ElementType::kBfloat16, {259}).at(0), 260);
  EXPECT_EQ(tensor_of(ElementType::kUint8, {300}).at(0), 255);
  EXPECT_EQ(tensor_of(ElementType::kInt8, {-2.6}).at(0), -3);
}

TEST(Tensor, SliceUndoesStackOnAnyAxis) {
  const Tensors parts{tensor_of(ElementType::kInt16, {1, 2}, 2),
                      tensor_of(ElementType::kInt16, {3, 4}, 2)};
  const Tensor whole = stack(parts, 1);
  EXPECT_EQ(whole.dims, (Dims{2, 2}));
  EXPECT_EQ(whole.at(1), 3);
  EXPECT_EQ(slice(whole, 1, 1).at(1), 4);
}

TEST(Agreement, MeasuresEachKindOfOutputOnItsOwnScale) {
  EXPECT_NEAR(agreement(ElementType::kFloat32, {-1, 3.5}, {-1, 3}).error, 0.125, 1e-9);
  EXPECT_NEAR(agreement(ElementType::kUint8, {0, 7}, {0, 2}).error, 5.0 / 255, 1e-9);
  EXPECT_EQ(agreement(ElementType::kInt64, {1, 2, 3, 900}, {1, 2, 3, 4}).error, 0.25);
}

TEST(Agreement, ForgivesOnlyTheReferencesOwnNaN) {
  EXPECT_EQ(agreement(ElementType::kFloat32, {NAN, 1}, {NAN, 1}).error, 0);
  EXPECT_EQ(agreement(ElementType::kFloat32, {NAN, 1}, {0, 1}).error, INFINITY);
  EXPECT_EQ(agreement(ElementType::kFloat32, {1, 1}, {1, 1, 1}).error, INFINITY);
}

TEST(Agreement, LetsADetectorsRowsChangePlacesAndNothingMore) {
  const auto error = [](const std::vector<double>& got, bool picks) {
    return engines::agreement_of({{tensor_of(ElementType::kFloat32, got)}},
                                 {{tensor_of(ElementType::kFloat32, {1, 2, 7, 9})}}, 1, 1e-3, picks)
        .error;
  };
  EXPECT_EQ(error({7, 9, 1, 2}, true), 0);
  EXPECT_GT(error({7, 9, 1, 2}, false), 0.5);
  EXPECT_GT(error({7, 9, 1, 3}, true), 0.1);
}

TEST(Agreement, CountsEachItemsBestClass) {
  EXPECT_EQ(agreement(ElementType::kFloat32, {1, 2, 5, 4}, {1, 2, 4, 5}, 2).top1, 0.5);
  EXPECT_EQ(agreement(ElementType::kUint8, {1, 2}, {2, 2}).top1, 1);
}

}  // namespace
}  // namespace flatout
