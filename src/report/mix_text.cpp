#include "report/mix_text.h"

#include <fmt/ranges.h>

#include <map>

#include "report/results_text.h"
#include "report/table.h"
#include "report/text.h"

namespace flatout::report {
namespace {

using records::Result;

std::string tail_of(const Result& result) {
  if (!result.is_under_rate) return result.p99_seconds ? format_duration(*result.p99_seconds) : "";
  return (result.p99_seconds ? "" : "~") + format_duration(result.role.value().tail_seconds);
}

std::string misses_of(const Result& result) {
  return result.role.value().deadline_seconds
             ? fmt::format("{:.1f}%", 100 * result.role->missed_share)
             : "";
}

std::string phases(const records::MixRecord& mix) {
  Table table({"", "workload", "settings", ">items/s", ">of alone", ">p50", ">p99", ">missed"});
  std::map<std::string, double> alone;
  std::string last_phase;
  for (const Result& result : mix.results) {
    if (!result.is_measured()) continue;
    const records::Role& role = result.role.value();
    const double rate = result.items_per_second.value;
    const bool is_first = alone.try_emplace(role.workload, rate).second;
    table.add({role.phase == last_phase ? "" : role.phase, role.workload, result.settings,
               format_number(rate),
               is_first ? "" : fmt::format("{:.0f}%", 100 * rate / alone[role.workload]),
               format_duration(result.call_seconds()), tail_of(result), misses_of(result)});
    last_phase = role.phase;
  }
  return table.text();
}

std::string trials(const records::MixRecord& mix) {
  Table table({"tried briefly", "workload", ">items/s", ">p50", ">p99", ">missed"});
  for (const auto& [description, results] : mix.tried) {
    for (const Result& result : results) {
      table.add({&result == results.data() ? description : "", result.role.value().workload,
                 format_number(result.items_per_second.value),
                 format_duration(result.call_seconds()), tail_of(result), misses_of(result)});
    }
  }
  return mix.tried.empty() ? "" : '\n' + table.text();
}

}  // namespace

std::string verdict_of(const records::MixRecord& mix) {
  std::string text;
  if (mix.findings.empty() && mix.failure.empty() && !mix.interrupted)
    text += "\nNone of them slows another.\n";
  if (!mix.best_subset.empty()) {
    text += '\n' + wrapped(fmt::format("Best: {}{}, at {} items a second.",
                                       fmt::join(mix.best_subset, " with "),
                                       mix.best_subset.size() == 1 ? " alone" : "",
                                       format_number(mix.best_per_second)),
                           2);
  }
  return text;
}

std::string to_text(const records::MixRecord& mix) {
  std::string text =
      phases(mix) + trials(mix) + failures(mix.results) + to_text(mix.findings) + verdict_of(mix);
  if (!mix.recipe.empty()) text += "\nTo apply it, start each like this:\n\n";
  for (const std::string& line : mix.recipe) text += "    " + printable(line) + '\n';
  return text;
}

}  // namespace flatout::report
