// Tunes a model, measures the plan, and has the measurement explained.

#include <flatout/flatout.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: example_tuning MODEL PLAN RESULTS");
  flatout::tune(argv[1], {{"shape", "1x3x64x64"}, {"budget", "3s"}, {"plan", argv[2]}});
  std::ofstream(argv[3]) << flatout::bench(argv[1], {{"plan", argv[2]}, {"budget", "1s"}});
  std::cout << flatout::explain({argv[3]});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
