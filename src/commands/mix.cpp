#include "commands/mix.h"

#include "core/clock.h"
#include "diagnose/results.h"
#include "engines/tools/tools.h"
#include "evidence/workloads_file.h"
#include "tune/mix/mixes.h"

namespace flatout::commands {
namespace {

using records::Load;

bool is_workloads_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".toml";
}

tune::Part part_of(const Entry& entry, const MeasureOptions& options) {
  tune::Part part{entry.asked, entry.workload, entry.target,
                  options.batches.empty() ? entry.workload->inputs().shapes().asked_batch
                                          : options.batches.front()};
  engines::Options& settings = part.target.options;
  if (!options.precisions.empty()) settings.emplace("precision", options.precisions.front());
  if (!options.streams.empty())
    settings.emplace("streams", std::to_string(options.streams.front()));
  const int64_t threads = options.threads.empty()
                              ? std::max(usable_physical_cores(), part.target.streams())
                              : options.threads.front();
  if (part.target.device == "cpu" || !engines::tools::is_tool(part.target))
    settings.emplace("threads", std::to_string(threads));
  if (part.target.streams() > 1) part.load.kind = Load::Kind::kSaturated;
  return part;
}

tune::Parts targets_of(const Field& field, const MeasureOptions& options) {
  tune::Parts parts;
  std::map<std::string, int> counts;
  for (const Entry& entry : field.entries) {
    tune::Part& part = parts.emplace_back(part_of(entry, options));
    if (const int count = ++counts[part.name]; count > 1) part.name += fmt::format(" ({})", count);
  }
  return parts;
}

tune::Parts workloads_of(const MeasureOptions& options, std::deque<Field>& fields,
                         std::vector<std::string>& notes) {
  if (!options.targets.empty() || !options.batches.empty() || !options.inputs.shapes.empty() ||
      options.inputs.image || !options.inputs.files.empty())
    throw UsageError("a workloads file gives its own targets, batches and shapes");
  tune::Parts parts;
  for (const records::WorkloadEntry& entry : evidence::read_workloads(options.models.front())) {
    tune::Part part{.command = entry.command,
                    .is_long_running = entry.is_long_running,
                    .lead_seconds = entry.lead_seconds};
    if (!entry.model.empty()) {
      MeasureOptions own = options;
      own.models = {entry.model};
      own.inputs.shapes = entry.shapes;
      if (!entry.target.empty()) own.targets = {entry.target};
      if (entry.batch) own.batches = {*entry.batch};
      try {
        part = part_of(fields.emplace_back(own).entries.front(), own);
      } catch (const UsageError& error) {
        throw Error("{}: {}: {}", options.models.front().string(), entry.name, error.what());
      }
      for (const std::string& note : fields.back().notes) notes.push_back(entry.name + ": " + note);
    }
    part.name = entry.name;
    part.deadline_seconds = entry.deadline_seconds;
    if (entry.rate) part.load = {Load::Kind::kPaced, *entry.rate};
    parts.push_back(part);
  }
  if (std::ranges::all_of(parts, &tune::Part::is_long_running))
    throw Error("{}: all its workloads are long-running, so none has calls to time",
                options.models.front().string());
  return parts;
}

}  // namespace

std::vector<std::filesystem::path> models_in(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> models;
  if (!is_workloads_file(path)) return models;
  for (const records::WorkloadEntry& entry : evidence::read_workloads(path)) {
    if (!entry.model.empty()) models.emplace_back(entry.model);
  }
  return models;
}

records::MixRecord mix(const MeasureOptions& options) {
  const bool has_workloads = is_workloads_file(options.models.front());
  if (options.models.size() > 1)
    throw UsageError("mix takes one model; for several, write a workloads file");
  if (options.batches.size() > 1 || options.threads.size() > 1 || options.streams.size() > 1 ||
      options.precisions.size() > 1)
    throw UsageError("mix sweeps nothing, so each option takes one value");
  if (!has_workloads && options.targets.size() < 2)
    throw UsageError("mix needs two targets or more, each after an --on");

  records::MixRecord record;
  record.load.kind = Load::Kind::kSaturated;
  const tune::MixSetting setting{limits_of(options), options.tolerance, now_seconds(),
                                 options.budget_seconds.value_or(has_workloads ? 90 : 30),
                                 options.on_progress};
  std::deque<Field> fields;
  measure::Observer observer;
  observer.look();
  observer.start();
  if (has_workloads) {
    tune::mix_workloads(workloads_of(options, fields, record.notes), setting, record);
  } else {
    record.notes = fields.emplace_back(options).notes;
    tune::mix_targets(targets_of(fields.front(), options), setting, record);
  }
  observer.stop();
  record.conditions = observer.conditions();

  records::Results alone = record.results;
  std::erase_if(alone,
                [](const records::Result& result) { return result.role.value().phase != "alone"; });
  std::ranges::copy(diagnose::examine(alone, {}), std::back_inserter(record.findings));
  // A long-running command's time can't be told from a stranger's.
  if (!has_workloads)
    std::ranges::copy(diagnose::examine(record.conditions), std::back_inserter(record.findings));
  for (const records::Result& result : alone) {
    if (record.failure.empty() && !result.error.empty())
      record.failure = result.role->workload + ": " + result.error;
  }
  record.seconds = now_seconds() - setting.start_seconds;
  return record;
}

}  // namespace flatout::commands
