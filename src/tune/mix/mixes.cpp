#include "tune/mix/mixes.h"

#include <fmt/ranges.h>

namespace flatout::tune {

void confine(Part& part, std::span<const std::vector<int>> cores) {
  part.niche.processors.clear();
  for (const std::vector<int>& core : cores)
    part.niche.processors.insert(part.niche.processors.end(), core.begin(), core.end());
  if (part.workload == nullptr) return;
  part.target.options["threads"] =
      std::to_string(std::max<int64_t>(std::ssize(cores), part.target.streams()));
  // An engine's own pinning would ignore the niche.
  part.target.options.erase("pin");
}

std::vector<std::string> recipe_for(const Parts& parts) {
  std::vector<std::string> lines;
  for (const Part& part : parts) {
    std::string line = part.name + ": ";
    if (part.niche.priority == measure::Priority::kIdle) line += "chrt --idle 0 ";
    if (part.niche.priority == measure::Priority::kRealTime) line += "chrt --rr 1 ";
    if (!part.niche.processors.empty())
      line += fmt::format("taskset -c {} ", fmt::join(part.niche.processors, ","));
    line += "PROGRAM";
    if (part.workload != nullptr) line += ", with " + part.target.text();
    if (part.workload != nullptr && part.workload->inputs().shapes().has_batch())
      line += fmt::format(" at batch {}", part.batch);
    if (part.load.has_rate()) line += fmt::format(", {:.3g} a second", part.load.items_per_second);
    lines.push_back(line);
  }
  return lines;
}

void add_results(records::Results results, records::MixRecord& record) {
  measure::conclude(results, measure::Goal::kThroughput);
  std::ranges::move(results, std::back_inserter(record.results));
}

}  // namespace flatout::tune
