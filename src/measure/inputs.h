#pragma once

#include "measure/shapes.h"

namespace flatout::measure {

// The flags that say what a model is fed.
struct InputOptions {
  std::vector<std::string> shapes;
  std::optional<Size> image;
  std::vector<std::string> files;  // NAME=FILE, or FILE for the first input.
  uint64_t seed = 0;
  std::vector<Dims> planned_shapes;  // One for each input, or none.
};

// A model's inputs: a few distinct samples, each of the least batch, that fill any batch in turn.
class Inputs {
 public:
  // Throws UsageError or Error.
  Inputs(graph::ModelFile model, const InputOptions& options);

  const graph::ModelFile& model() const { return model_; }
  const Shapes& shapes() const { return shapes_; }
  double bytes_at(int64_t batch) const;

  bool are_given() const { return !given_.empty(); }
  // With random samples, whose image has this size.
  Inputs resized(Size size) const;

  int64_t samples() const { return samples_; }
  void keep_samples(int64_t count) { samples_ = std::min(samples_, count); }
  // How many calls of that batch it takes to see each sample.
  int64_t calls_at(int64_t batch) const;
  // The number of sample `position` of call `call`.
  int64_t sample_in(int64_t batch, int64_t call, int64_t position) const;
  Tensors call(int64_t batch, int64_t call) const;

 private:
  Tensor sample(size_t input, int64_t number) const;

  graph::ModelFile model_;
  Shapes shapes_;
  uint64_t seed_;
  std::map<size_t, Tensor> given_;
  int64_t samples_ = 0;
};

}  // namespace flatout::measure
