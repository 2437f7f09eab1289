// flatout_parallelism MODEL IN OUT THREADS: the speed-up that the division of a run's work allows
// on that many cores, if memory keeps up. It is linked with a Team of its own, which runs the tasks
// one by one and gives each to the worker that would be free first.

#include <iostream>

#include "commands/run.h"
#include "core/clock.h"
#include "core/denormals.h"
#include "core/team.h"

namespace flatout {
namespace {

constexpr double kSecondsToGather = 5e-6;

double seconds_saved = 0;  // NOLINT(*-non-const-global-variables): Team has no place for it.

}  // namespace

Team::Team(int threads) : shares_(threads) {}
Team::~Team() = default;

// NOLINTNEXTLINE(*-make-member-function-const): the real one is not.
void Team::for_each(int64_t count, const Task& task) {
  const FlushDenormals flush;
  std::vector<double> busy(size());
  for (int64_t index = 0; index < count; ++index) {
    const double start = now_seconds();
    task(index, 0);
    const double seconds = now_seconds() - start;
    *std::ranges::min_element(busy) += seconds;
    seconds_saved += seconds;
  }
  seconds_saved -= std::ranges::max(busy) + kSecondsToGather;
}

}  // namespace flatout

int main(int argc, char** argv) try {
  using namespace flatout;
  if (argc != 5) throw std::invalid_argument("usage: flatout_parallelism MODEL IN OUT THREADS");
  commands::RunOptions options{.model = argv[1], .input = argv[2], .output = argv[3]};
  options.threads = std::stoi(argv[4]);
  const double seconds = commands::run(options).seconds;
  std::cout << seconds / (seconds - seconds_saved) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
