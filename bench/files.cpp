// flatout_files MODEL IN OUT [OPTION VALUE]...: `run` through the C++ interface, to be timed.

#include <flatout/flatout.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("too few arguments");
  flatout::Options options;
  for (int i = 4; i + 1 < argc; i += 2) options.emplace_back(argv[i], argv[i + 1]);
  flatout::Model(argv[1], options).run_file(argv[2], argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
