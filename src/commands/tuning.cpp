#include "commands/tuning.h"

#include <condition_variable>

#include "commands/plans.h"
#include "core/clock.h"
#include "diagnose/results.h"

namespace flatout::commands {

Tuning::Tuning(const TuneOptions& options, double start_seconds, bool is_for_tiles)
    : options_(options),
      start_seconds_(start_seconds),
      budget_seconds_(options.budget_seconds.value_or(60)),
      on_users_stop_(options.stop, [this] { stop_.request_stop(); }),
      laboratory_(open_field(is_for_tiles)),
      watcher_([this](const std::stop_token& ended) { watch_budget(ended); }) {}

tune::LiveLaboratory::Setting Tuning::open_field(bool is_for_tiles) {
  MeasureOptions measuring = options_;
  measuring.stop = stop_.get_token();
  // One target that compiles for long must leave time for the others.
  if (options_.targets.size() != 1)
    measuring.timeout_seconds =
        options_.timeout_seconds.value_or(std::max(20.0, budget_seconds_ / 2));
  if (options_.memory_bytes) {
    // Past the limit a setting is still measured, so that the nearest can be shown.
    const int64_t roomy =
        std::max(2 * *options_.memory_bytes, *options_.memory_bytes + 512 * kMegabyte);
    measuring.memory_bytes = std::min(roomy, available_memory_bytes() * 3 / 4);
  }
  field_.emplace(measuring);
  // Reporting takes a moment too.
  tune::LiveLaboratory::Setting setting{
      {}, start_seconds_ + 0.98 * budget_seconds_, options_.tolerance, options_.on_progress};
  for (measure::Workload& workload : field_->workloads) setting.workloads.push_back(&workload);
  if (is_for_tiles)
    setting.tile_activation_bytes = static_cast<double>(
        options_.memory_bytes.value_or(field_->workloads.front().limits().memory_bytes));
  return setting;
}

// However short the budget, one setting gets measured.
void Tuning::watch_budget(const std::stop_token& ended) {
  std::mutex mutex;
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex);
  while (!ended.stop_requested() && (laboratory_.seconds_left() > 0 || !laboratory_.has_result())) {
    const std::chrono::duration<double> wait(std::max(0.02, laboratory_.seconds_left()));
    sleeper.wait_for(lock, ended, wait, [] { return false; });
  }
  stop_.request_stop();
}

std::vector<int64_t> Tuning::thread_counts() const {
  const int most = std::min(usable_cores(), options_.most_cores.value_or(INT32_MAX));
  std::vector<int64_t> counts = options_.threads;
  if (counts.empty()) {
    counts = parse_counts(fmt::format("1..{},{}", most, std::min(most, usable_physical_cores())),
                          INT32_MAX);
  }
  return counts;
}

tune::Points Tuning::families() const {
  tune::Points families;
  for (const Entry& entry : field_->entries) {
    size_t model = 0;
    while (&field_->workloads[model] != entry.workload) ++model;
    const tune::Point family{model, entry.target, entry.workload->inputs().shapes().asked_batch};
    families.push_back(family);
    for (const std::string& precision :
         entry.target.precision() ? std::vector<std::string>{} : options_.precisions) {
      // These two convert to nothing on a CPU.
      const bool is_fixed = entry.target.name() == "ort:cpu" || entry.target.name() == "native:cpu";
      if (precision != entry.workload->model().precision && (!is_fixed || precision == "fp32")) {
        families.push_back(family.with("precision", precision));
      }
    }
  }
  std::ranges::stable_partition(
      families, [](const tune::Point& family) { return family.target.device == "cpu"; });
  return families;
}

void Tuning::attempt(records::TuneRecord& record, const std::function<void()>& work) {
  try {
    work();
  } catch (const Cancelled&) {
    record.interrupted = options_.stop.stop_requested();
  }
}

void Tuning::finish(records::TuneRecord& record, const std::filesystem::path& model) {
  trials_.stop_all();
  record.conditions = laboratory_.conditions();
  record.notes.insert(record.notes.begin(), field_->notes.begin(), field_->notes.end());
  if (options_.targets.empty())
    std::erase_if(record.results, std::mem_fn(&records::Result::is_unsupported));
  for (const records::Finding& finding : diagnose::examine(record.results, {})) {
    const bool is_said = finding.id == "accelerator-fallback" &&
                         std::ranges::count(record.findings, finding.id, &records::Finding::id) > 0;
    if (!is_said) record.findings.push_back(finding);
  }
  std::ranges::stable_sort(record.findings, std::greater(), &records::Finding::gain);
  std::ranges::copy(diagnose::examine(record.conditions), std::back_inserter(record.findings));

  MeasureOptions by_name = options_;
  for (std::string& target : by_name.targets) target = engines::parse_target(target).name();
  if (!record.interrupted) record.failure = failure_of(record.results, by_name);
  if (record.failure.empty() && !record.interrupted && !record.plan) {
    record.failure = record.unmet_limits.empty()
                         ? model.string() + ": no setting ran and gave the right outputs"
                         : "no setting meets the limits; of the nearest, " + record.unmet_limits;
  }
  record.seconds = now_seconds() - start_seconds_;
}

records::Plan plan_of(const records::Result& result, const std::filesystem::path& model) {
  records::Plan plan = blank_plan(model);
  plan.device = result.placement.device;
  plan.settings = result.settings;
  plan.batch = result.batch;
  plan.shapes = result.shapes;
  return plan;
}

}  // namespace flatout::commands
