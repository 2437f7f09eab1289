// Runs a grey RGB image that is in memory, and prints the middle of the result.

#include <flatout/flatout.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: example_memory MODEL");
  const std::vector<uint8_t> pixels(480UL * 640 * 3, 100);
  flatout::Model model(argv[1]);
  const flatout::Array result =
      model.run_image({flatout::Type::kUint8, {480, 640, 3}, pixels.data()});
  const int64_t middle =
      (result.shape[0] / 2 * result.shape[1] + result.shape[1] / 2) * result.shape[2];
  std::cout << int{static_cast<const uint8_t*>(result.data)[middle]} << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
