// Calls a model on a tensor with the settings of a plan, and prints the output's shape.

#include <flatout/flatout.h>

#include <array>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: example_tensors MODEL PLAN");
  const std::vector<float> values(3UL * 64 * 64, 0.5F);
  const std::array inputs{flatout::Array{flatout::Type::kFloat32, {1, 3, 64, 64}, values.data()}};
  flatout::Model model(argv[1], {{"plan", argv[2]}});
  const std::vector<flatout::Array> outputs = model.run(inputs);
  for (const int64_t size : outputs.front().shape) std::cout << size << ' ';
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
