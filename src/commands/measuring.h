#pragma once

#include <deque>

#include "measure/contest.h"

// What the commands that measure have in common.
namespace flatout::commands {

// What is empty or unset gets the default for the model and this machine.
struct MeasureOptions {
  std::vector<std::filesystem::path> models;
  std::vector<std::string> targets;
  std::vector<int64_t> batches;
  std::vector<int64_t> threads;
  std::vector<int64_t> streams;
  std::vector<std::string> precisions;
  measure::InputOptions inputs;
  std::optional<records::Load::Kind> load;
  std::optional<double> rate;
  std::optional<double> budget_seconds;
  std::optional<int64_t> memory_bytes;
  std::optional<double> timeout_seconds;
  std::optional<double> tolerance;
  measure::OnProgress on_progress;
  std::stop_token stop;
};

// Throws UsageError.
records::Load load_of(const MeasureOptions& options);

// On each candidate.
measure::Limits limits_of(const MeasureOptions& options);

// Each target once for each value, unless it has that option of its own.
template <class Value>
void sweep(std::vector<engines::Target>& targets, const std::string& key,
           const std::vector<Value>& values) {
  if (values.empty() || targets.front().options.contains(key)) return;
  std::vector<engines::Target> swept;
  for (const engines::Target& target : targets) {
    for (const Value& value : values)
      swept.emplace_back(target).options[key] = fmt::format("{}", value);
  }
  targets = std::move(swept);
}

// A target for one model.
struct Entry {
  measure::Workload* workload;
  std::string asked;
  engines::Target target;
};

// The models with their references, and the targets for each: those asked for that read its
// format, or else all that are usable and not software.
struct Field {
  // Throws UsageError, Cancelled or Error.
  explicit Field(const MeasureOptions& options);

  std::deque<measure::Workload> workloads;
  std::vector<Entry> entries;
  std::vector<std::string> notes;
};

// Why a command with these results has failed: none was measured for a model, or for a target that
// was asked for; or none gave the reference's outputs. Empty if it hasn't.
std::string failure_of(const records::Results& results, const MeasureOptions& options);

}  // namespace flatout::commands
