#include "commands/run.h"

#include "commands/plans.h"
#include "core/clock.h"
#include "core/machine.h"
#include "core/output_file.h"
#include "engines/engines.h"
#include "engines/tools/tools.h"

namespace flatout::commands {
namespace {

void take_target(const engines::Target& target, pipeline::ImageFileJob& job) {
  if (!engines::reads(engines::engine_of(target), graph::Format::kOnnx)) {
    throw UsageError("{} does not read ONNX models, which are what run takes", target.name());
  }
  if (engines::tools::is_tool(target))
    throw UsageError("{} only times a model, and gives no outputs", target.engine);
  if (target.streams() > 1 || target.option("calls"))
    throw UsageError("run makes one call at a time, and takes no streams or calls");
  job.targets.push_back(target);
}

void take_plan(const RunOptions& options, pipeline::ImageFileJob& job,
               std::vector<std::string>& notes) {
  if (!options.targets.empty())
    throw UsageError("a plan names its own target, so it takes no --on");
  refuse_overwriting({*options.plan}, options.output);
  const records::Plan plan = open_plan(*options.plan, options.model, notes);
  engines::Target target = engines::parse_target(plan.settings);
  target.options.erase("streams");
  if (options.threads) target.options.erase("threads");
  take_target(target, job);
  if (plan.memory_bytes && !options.memory_bytes)
    job.memory_bytes = std::min(job.memory_bytes, *plan.memory_bytes);
  if (plan.tile && !options.tile) job.grid = {*plan.tile, plan.batch};
}

}  // namespace

records::RunRecord run(const RunOptions& options) {
  const double start = now_seconds();
  pipeline::ImageFileJob job{
      .model = options.model,
      .input = options.input,
      .output = options.output,
      .threads = options.threads.value_or(usable_cores()),
      .memory_bytes = options.memory_bytes.value_or(available_memory_bytes() / 2),
      .tile = options.tile,
      .on_progress = options.on_progress,
      .stop = options.stop};
  std::vector<std::string> notes;
  if (options.plan) take_plan(options, job, notes);
  for (const std::string& text : options.targets) take_target(engines::parse_target(text), job);
  if (job.targets.size() == 1) job.threads = job.targets.front().threads().value_or(job.threads);
  records::RunRecord record = pipeline::run_image_file(job);
  record.notes.insert(record.notes.begin(), notes.begin(), notes.end());
  record.seconds = now_seconds() - start;
  record.peak_rss_bytes = peak_resident_bytes();
  return record;
}

}  // namespace flatout::commands
