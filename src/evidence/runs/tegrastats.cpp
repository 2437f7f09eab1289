#include "evidence/readers.h"
#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

double highest(const Pattern& pattern, std::string_view text) {
  double most = 0;
  for (const Match& match : pattern.find_all(text))
    most = std::max(most, match.positive(1).value_or(0));
  return most;
}

}  // namespace

bool read_tegrastats(const Lines& lines, records::Evidence& evidence) {
  static const Pattern memory(R"(RAM (\d+)/(\d+)MB .*(?:CPU|cpu) \[([^\]]*)\])");
  static const Pattern gpu(R"(GR3D(?:_FREQ)? (?:{n}%)?(?:@\[?{n})?)");
  static const Pattern bus(R"(EMC(?:_FREQ)? {n}%)");
  static const Pattern swap(R"(SWAP (\d+)/)");
  static const Pattern load(R"((\d+)%)");
  // The power regulator's sensor is stuck at 100 degrees on most boards.
  static const Pattern heat(R"((?i)\b[bm]?(?:cpu|gpu|tj|soc\d|thermal)@{n}C)");
  records::BoardLog log;
  for (const std::string_view line : lines) {
    const auto ram = memory.find(line);
    if (!ram) continue;
    records::BoardSample sample{.busiest_core_load = highest(load, (*ram)[3]) / 100,
                                .memory_bus_load = highest(bus, line) / 100,
                                .memory_used = ram->count(1) / std::max(1.0, 1.0 * ram->count(2)),
                                .swap_megabytes = highest(swap, line),
                                .celsius = highest(heat, line)};
    if (const auto state = gpu.find(line)) {
      if (!(*state)[1].empty()) sample.gpu_load = state->positive(1, 0.01).value_or(0);
      sample.gpu_mhz = state->positive(2).value_or(0);
    }
    log.samples.push_back(sample);
  }
  if (!log.samples.empty()) evidence.boards.push_back(log);
  return !log.samples.empty();
}

}  // namespace flatout::evidence
