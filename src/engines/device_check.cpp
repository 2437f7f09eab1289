#include "engines/device_check.h"

#include <random>

#include "engines/agreement.h"

namespace flatout::engines {

Tensor trial_input(const graph::Network& network) {
  Tensor input = Tensor::zeros(
      ElementType::kFloat32,
      graph::dims_in(network.input_layout(), network.frame(kTrialSize).graph.input()));
  std::mt19937 random;  // NOLINT(*-msc51-cpp): any fixed picture will do.
  std::generate_n(input.floats(), input.count(),
                  [&] { return std::uniform_real_distribution<float>()(random); });
  return input;
}

double require_agreement(const Tensors& device, const Tensors& cpu, const Target& target,
                         std::string_view precision) {
  const double error = agreement_of({device}, {cpu}, 1).error;
  if (error <= tolerance_for(precision)) return error;
  throw Error(
      "{} computes it wrongly in {}: on a small image it differs from the CPU by {:.2g} of the "
      "range",
      target.name(), precision, error);
}

}  // namespace flatout::engines
