#pragma once

#include "engines/agreement.h"
#include "measure/inputs.h"
#include "measure/worker.h"

namespace flatout::measure {

using engines::agreement_of;
using engines::Answers;
using engines::tolerance_for;

// A model, its inputs, and the outputs that are right for them: those of the first CPU engine that
// runs it, in fp32 unless it is quantised.
class Workload {
 public:
  // Runs the reference. Throws UsageError, Cancelled, or Error with the model's name.
  Workload(const std::filesystem::path& model, const InputOptions& options, Limits limits);

  const graph::ModelFile& model() const { return inputs_.model(); }
  const Inputs& inputs() const { return inputs_; }
  const Limits& limits() const { return limits_; }
  const std::vector<std::string>& notes() const { return notes_; }

  // Its sessions then keep to this, as those of `run` do.
  void limit_activations(double bytes) { activation_bytes_ = bytes; }
  double activation_bytes() const { return activation_bytes_; }
  // For timing alone: it has no reference, and this one, which must outlive it, proves its batches.
  Workload resized(Size size);

  // For each of inputs().calls_at(batch); nothing where no engine gives a steady reference. Throws
  // Error if the model can't have that batch, or a freed one isn't proven right.
  std::optional<Answers> expected(int64_t batch);

  // Whether the same samples mean the same to both, and both give outputs of the same sizes.
  bool is_variant_of(const Workload& other) const;

 private:
  void run_reference(const engines::Target& target);
  Answers run_on_reference(int64_t batch, int64_t calls) const;
  Answers stacked(int64_t batch) const;
  void prove_batching();

  Limits limits_;
  double activation_bytes_ = 0;
  Workload* prover_ = nullptr;
  Inputs inputs_;
  std::vector<std::string> notes_;
  std::optional<engines::Target> reference_;
  Answers answers_;  // One for each sample.
  bool has_tried_batching_ = false;
  // Why a batch's outputs aren't its samples' outputs in turn, if they aren't.
  std::string batching_fault_;
  std::vector<bool> has_batch_;  // For each output.
};

// Throws Error, naming the file.
graph::ModelFile read_named(const std::filesystem::path& path);

// Opens the workload's model in `worker`, with the patience that the target deserves.
messages::Open::Reply open_in(Worker& worker, const Workload& workload,
                              const engines::Target& target, int64_t batch, bool profiled = false);
// For a step that may compile: an accelerator's can take many minutes.
double patience_seconds(const engines::Target& target);

}  // namespace flatout::measure
