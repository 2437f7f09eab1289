// Runs an image whose rows arrive in strips, as from a line scanner, and counts the result's.

#include <flatout/flatout.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: example_rows MODEL");
  const std::vector<uint8_t> strip(50UL * 640 * 3, 100);
  flatout::Model model(argv[1]);
  flatout::RowStream stream = model.stream(flatout::Type::kUint8, {1000, 640, 3});
  int64_t count = 0;
  for (int y = 0; y < 1000; y += 50) {
    stream.push({flatout::Type::kUint8, {50, 640, 3}, strip.data()});
    while (const auto rows = stream.pull()) count += rows->shape[0];
  }
  std::cout << count << " rows\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
