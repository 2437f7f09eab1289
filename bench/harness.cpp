// flatout_harness RECORDING...: what the timing loop costs, and how often races on recorded noise
// name a winner.

#include <fmt/core.h>

#include <filesystem>

#include "measure/load_driver.h"
#include "unit/replay.h"

namespace flatout::measure {
namespace {

class Idle : public engines::Session {
  void set_inputs(const Tensors& /*inputs*/) override {}
  void run() override {}
  Tensors outputs() override { return {}; }
  records::Placement placement() override { return {}; }
  std::vector<records::Layers> profile(int /*calls*/) override { return {}; }
};

void report(std::span<char*> recordings) {
  engines::Sessions sessions;
  sessions.push_back(std::make_unique<Idle>());
  const Block block = LoadDriver(sessions, {}, 1).run_block(0.5);
  fmt::print("A call that does nothing takes {:.0f} ns.\n\n", 1e9 * block.seconds / block.calls);

  constexpr int kRuns = 1000;
  fmt::print("| Recording | Call | Identical, a winner | 10% apart, found |\n|---|--:|--:|--:|\n");
  for (const std::filesystem::path recording : recordings) {
    for (const double call_seconds : {0.001, 0.01, 0.1}) {
      const auto share = [&](double ratio) {
        return 100.0 * count_wins(recording, call_seconds, ratio, kRuns) / kRuns;
      };
      fmt::print("| `{}` | {:g} ms | {:.1f}% | {:.1f}% |\n", recording.stem().string(),
                 1e3 * call_seconds, share(1), share(1.1));
    }
  }
}

}  // namespace
}  // namespace flatout::measure

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark may end so.
int main(int argc, char** argv) { flatout::measure::report({argv + 1, argv + argc}); }
