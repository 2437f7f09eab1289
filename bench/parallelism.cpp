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

// NOLINTBEGIN(*-non-const-global-variables): Team has no place for them.
double loop_seconds = 0;  // With the cost of this accounting.
double task_seconds = 0;
double shared_seconds = 0;  // What the tasks would take on all the workers.
// NOLINTEND(*-non-const-global-variables)

}  // namespace

Team::Team(int threads) : shares_(threads) {}
Team::~Team() = default;

// NOLINTNEXTLINE(*-make-member-function-const): the real one is not.
void Team::for_each(int64_t count, const Task& task) {
  const FlushDenormals flush;
  const double entered = now_seconds();
  std::vector<double> busy(size());
  for (int64_t index = 0; index < count; ++index) {
    const double start = now_seconds();
    task(index, 0);
    const double seconds = now_seconds() - start;
    *std::ranges::min_element(busy) += seconds;
    task_seconds += seconds;
  }
  shared_seconds += std::ranges::max(busy) + kSecondsToGather;
  loop_seconds += now_seconds() - entered;
}

}  // namespace flatout

int main(int argc, char** argv) try {
  using namespace flatout;
  if (argc != 5) throw std::invalid_argument("usage: flatout_parallelism MODEL IN OUT THREADS");
  commands::RunOptions options{.model = argv[1], .input = argv[2], .output = argv[3]};
  options.threads = std::stoi(argv[4]);
  const double serial_seconds = commands::run(options).seconds - loop_seconds;
  std::cout << (serial_seconds + task_seconds) / (serial_seconds + shared_seconds) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
