#include "commands/bench.h"

#include "commands/plans.h"
#include "core/clock.h"
#include "diagnose/baseline.h"
#include "diagnose/results.h"
#include "evidence/own_results.h"
#include "measure/profiler.h"

namespace flatout::commands {
namespace {

using engines::Target;
using measure::Candidate;

constexpr size_t kMostCandidates = 512;

std::vector<Target> settings_for(const Target& target, const BenchOptions& options,
                                 const records::Load& load) {
  const bool is_cpu = target.device == "cpu";
  std::vector<Target> all{target};
  sweep(all, "precision", options.precisions);
  sweep(all, "streams", options.streams);
  // Threads hardly matter to an accelerator.
  if (is_cpu || options.threads.size() == 1) sweep(all, "threads", options.threads);
  for (Target& settings : all) {
    const int cores = std::max(usable_physical_cores(), is_cpu ? settings.streams() : 1);
    settings.options.emplace("threads", std::to_string(cores));
    if (load.kind == records::Load::Kind::kSaturated && options.load) {
      const int streams =
          is_cpu ? std::min(settings.threads().value_or(cores), engines::kMaxStreams) : 2;
      settings.options.emplace("streams", std::to_string(streams));
    }
  }
  // Each stream needs a thread, so a sweep's other corner would repeat rows under wrong names.
  const auto lacks_threads = [&](const Target& settings) {
    return is_cpu && settings.threads().value_or(settings.streams()) < settings.streams();
  };
  if (std::ranges::all_of(all, lacks_threads)) {
    throw UsageError("{} has fewer threads than streams; --threads counts those of all streams",
                     all.front().text());
  }
  std::erase_if(all, lacks_threads);
  return all;
}

std::vector<Candidate> candidates_for(const Field& field, const BenchOptions& options,
                                      const records::Load& load,
                                      const std::optional<records::Plan>& plan) {
  std::vector<Candidate> candidates;
  for (const Entry& entry : field.entries) {
    const std::vector<int64_t> asked{plan ? plan->batch
                                          : entry.workload->inputs().shapes().asked_batch};
    const bool is_planned = plan && &entry == &field.entries.front();
    for (const Target& target : settings_for(entry.target, options, load)) {
      for (const int64_t batch : options.batches.empty() ? asked : options.batches) {
        if (candidates.size() == kMostCandidates) {
          throw UsageError("that sweep has over {} rows; 'flatout tune' searches instead",
                           kMostCandidates);
        }
        Target routed = target;
        if (is_planned) routed.options.merge(target_for(*plan, batch).options);
        candidates.emplace_back(*entry.workload, entry.asked, routed, batch, load);
      }
    }
  }
  // So that a heat holds all the targets at like batches.
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& candidate) { return candidate.result().batch; });
  return candidates;
}

// The plan becomes the first target, and its shapes those that are not given.
records::Plan apply_plan(BenchOptions& options, std::vector<std::string>& notes) {
  if (options.models.size() != 1) throw UsageError("a plan is for one model");
  records::Plan plan = open_plan(*options.plan, options.models.front(), notes);
  engines::Target target = engines::parse_target(plan.settings);
  if (!options.threads.empty()) target.options.erase("threads");
  if (!options.threads.empty() || !options.streams.empty()) target.options.erase("streams");
  if (!options.precisions.empty()) target.options.erase("precision");
  plan.settings = target.text();
  options.targets.insert(options.targets.begin(), plan.settings);
  measure::InputOptions& inputs = options.inputs;
  if (inputs.shapes.empty() && !inputs.image && inputs.files.empty())
    inputs.planned_shapes = plan.shapes;
  return plan;
}

void add_profiles(std::vector<Candidate>& candidates, const BenchOptions& options,
                  records::BenchRecord& record) {
  measure::Profiler profiler;
  for (Candidate& candidate : candidates) {
    records::Result& result = candidate.result();
    if (result.blocks.empty()) continue;
    if (options.on_progress) options.on_progress("profiling " + result.target, 1);
    try {
      result.profile = profiler.profile_against_peak(candidate);
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      record.notes.push_back(fmt::format("{} has no profile: {}", result.target, error.what()));
    }
  }
}

std::optional<records::BenchRecord> read_baseline(const BenchOptions& options,
                                                  const records::Load& load) {
  if (options.most_slowdown && !options.baseline)
    throw UsageError("--fail-if-slower needs a --baseline");
  if (!options.baseline) return std::nullopt;
  records::BenchRecord baseline = evidence::read_own_results(*options.baseline);
  if (baseline.load.kind != load.kind || baseline.load.items_per_second != load.items_per_second) {
    throw Error("{}: was measured under another --load or --rate: {}", options.baseline->string(),
                baseline.load.name());
  }
  return baseline;
}

void judge(records::BenchRecord& record, const records::BenchRecord& baseline,
           const BenchOptions& options) {
  const auto [findings, failure] =
      diagnose::compare_with_baseline(record, baseline, options.most_slowdown);
  record.findings.insert(record.findings.begin(), findings.begin(), findings.end());
  if (record.failure.empty() && !failure.empty())
    record.failure = options.baseline->string() + ": " + failure;
  const records::Conditions& old = baseline.conditions;
  if (old.processor != record.conditions.processor || old.cores != record.conditions.cores) {
    record.notes.push_back(fmt::format("the baseline is from another machine: {} with {}",
                                       old.processor, counted(old.cores, "core")));
  }
}

}  // namespace

records::BenchRecord bench(BenchOptions options) {
  const double start = now_seconds();
  records::BenchRecord record;
  const auto plan = options.plan ? std::optional(apply_plan(options, record.notes)) : std::nullopt;
  record.load = load_of(options);
  const auto baseline = read_baseline(options, record.load);
  Field field(options);
  std::ranges::copy(field.notes, std::back_inserter(record.notes));
  std::vector<Candidate> candidates = candidates_for(field, options, record.load, plan);

  const auto goal = record.load.has_rate() ? measure::Goal::kLatency : measure::Goal::kThroughput;
  const double usual_budget = std::clamp(4.0 * static_cast<double>(candidates.size()), 10.0, 60.0);
  measure::Contest contest({goal, options.budget_seconds.value_or(usual_budget), options.tolerance,
                            &field.workloads.front(), options.on_progress});
  try {
    contest.run(candidates);
    if (options.profile) add_profiles(candidates, options, record);
  } catch (const Cancelled&) {
    record.interrupted = true;
  }
  for (Candidate& candidate : candidates) {
    records::Result& result = candidate.result();
    const bool is_unreached = result.error.empty() && result.blocks.empty();
    if (is_unreached || (result.is_unsupported && options.targets.empty())) continue;
    record.results.push_back(std::move(result));
  }
  candidates.clear();

  measure::conclude(record.results, goal);
  record.conditions = contest.conditions();
  record.findings = diagnose::examine(record.results, record.load);
  std::ranges::copy(diagnose::examine(record.conditions), std::back_inserter(record.findings));
  if (!record.interrupted) {
    record.failure = record.results.empty() ? options.models.front().string() +
                                                  ": no engine here runs it; see 'flatout devices'"
                                            : failure_of(record.results, options);
    if (baseline) judge(record, *baseline, options);
  }
  record.seconds = now_seconds() - start;
  return record;
}

}  // namespace flatout::commands
