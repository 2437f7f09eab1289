#include "commands/planned_model.h"

#include <gtest/gtest.h>

#include "commands/plans.h"
#include "core/output_file.h"
#include "core/scratch_folder.h"
#include "engines/agreement.h"
#include "evidence/plan_file.h"

namespace flatout::commands {
namespace {

constexpr const char* kModel = FLATOUT_SOURCE "/examples/denoise.onnx";

Tensor images(int64_t count) {
  Tensor tensor = Tensor::zeros(ElementType::kFloat32, {count, 3, 16, 16});
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, static_cast<double>(i * i % 101) / 100);
  return tensor;
}

TEST(PlannedModel, GivesEachItemItsOwnOutputsHoweverTheBatchIsPaddedOrSplit) {
  const ScratchFolder folder;
  records::Plan plan = blank_plan(kModel);
  plan.settings = "ort:cpu,threads=1";
  plan.call_seconds = {{1, 1}, {4, 9}, {5, 2}};
  plan.cliffs = {{4}};
  OutputFile(folder.path() / "plan.json").commit(evidence::plan_text(plan));
  PlannedModel model(kModel, folder.path() / "plan.json");
  ASSERT_EQ(model.plan().calls_for(4), (Dims{5}));
  ASSERT_EQ(model.plan().calls_for(11), (Dims{5, 5, 1}));
  for (const int64_t count : {4, 11}) {
    const Tensor inputs = images(count);
    Tensors alone;
    for (int64_t i = 0; i < count; ++i)
      alone.push_back(model.run({slice(inputs, 0, i)}).front().clone());
    const Tensors together = model.run({inputs});
    EXPECT_EQ(together.front().dims, inputs.dims);
    EXPECT_LT(engines::agreement_of({together}, {{stack(alone, 0)}}, count).error, 1e-5);
  }
  EXPECT_THROW(model.run({Tensor::zeros(ElementType::kFloat32, {1, 5, 16, 16})}), Error);
}

TEST(PlanFile, OfFormat1OpensWhole) {
  const records::Plan plan = evidence::read_plan(FLATOUT_SOURCE "/tests/stored/plan_1.json");
  EXPECT_EQ(plan.settings, "ort:cpu,threads=2");
  EXPECT_EQ(plan.tile, (Size{480, 640}));
  EXPECT_EQ(plan.shapes, (std::vector<Dims>{{2, 3, 480, 640}}));
  EXPECT_EQ(plan.calls_for(64), Dims{65});
  EXPECT_TRUE(plan.cliffs.covers(96));
}

}  // namespace
}  // namespace flatout::commands
