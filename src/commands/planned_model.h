#pragma once

#include "engines/session.h"
#include "records/plan.h"

namespace flatout::commands {

// A model that runs in this process with a plan's settings, padding or splitting each batch as the
// plan says. For one thread at a time; make one for each of the plan's streams.
class PlannedModel {
 public:
  // Throws Error, also if the plan is for another model.
  PlannedModel(const std::filesystem::path& model, const std::filesystem::path& plan);

  // With no plan but a target; or none either, for the engine that is made for the model's format.
  PlannedModel(const std::filesystem::path& model, const std::optional<engines::Target>& target,
               const engines::Options& defaults);

  const graph::ModelFile& model() const { return model_; }
  const records::Plan& plan() const { return plan_; }

  // Inputs in the file's order, of any batch. The outputs are valid until the next call. The first
  // call at new shapes compiles the model for them. Throws Error.
  Tensors run(const Tensors& inputs);

 private:
  std::unique_ptr<engines::Session> open(const std::vector<Dims>& shapes) const;

  graph::ModelFile model_;
  records::Plan plan_;
  // The most recently used last.
  std::vector<std::pair<std::vector<Dims>, std::unique_ptr<engines::Session>>> sessions_;
};

}  // namespace flatout::commands
