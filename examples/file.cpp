// Runs an image file through a model, and gives up after a minute.

#include <flatout/flatout.h>

#include <chrono>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: example_file MODEL IN OUT");
  flatout::Model model(argv[1], {{"memory", "1G"}});
  const std::stop_source stop;
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  const auto on_progress = [&](std::string_view /*doing*/, double done) {
    std::cerr << static_cast<int>(100 * done) << "%\r";
    if (std::chrono::steady_clock::now() > end) stop.request_stop();
  };
  model.run_file(argv[2], argv[3], {on_progress, stop.get_token()});
  std::cout << model.report();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
