#include "commands/run.h"

#include "commands/plans.h"
#include "core/clock.h"
#include "core/machine.h"
#include "core/output_file.h"
#include "engines/engines.h"
#include "engines/tools/tools.h"

namespace flatout::commands {
namespace {

void take_target(const engines::Target& target, pipeline::Job& job) {
  engines::engine_of(target);
  if (target.name() == "native:cpu" && target.precision().value_or("fp32") != "fp32")
    throw UsageError("native:cpu computes only in fp32");
  if (engines::tools::is_tool(target))
    throw UsageError("{} only times a model, and gives no outputs", target.engine);
  if (target.streams() > 1 || target.option("calls"))
    throw UsageError("run makes one call at a time, and takes no streams or calls");
  job.targets.push_back(target);
}

void take_plan(const RunOptions& options, pipeline::Job& job, std::vector<std::string>& notes) {
  if (!options.targets.empty())
    throw UsageError("a plan names its own target, so it takes no --on");
  if (!options.output.empty()) refuse_overwriting({*options.plan}, options.output);
  const records::Plan plan = open_plan(*options.plan, options.model, notes);
  engines::Target target = engines::parse_target(plan.settings);
  target.options.erase("streams");
  if (options.threads) target.options.erase("threads");
  take_target(target, job);
  if (plan.memory_bytes && !options.memory_bytes)
    job.memory_bytes = std::min(job.memory_bytes, *plan.memory_bytes);
  if (plan.tile && !options.tile) job.grid = {*plan.tile, plan.batch};
}

// In a folder each option is for the files that it suits.
void check_encoding(const pipeline::Job& job) {
  std::error_code is_missing;
  const auto format = image::find_format(
      job.wishes.extension ? std::filesystem::path("x" + *job.wishes.extension) : job.output);
  if (job.wishes.extension && !format)
    throw UsageError("--format: there are tif, ome.tif, png, jpg, webp, avif and heic");
  if (!format || (!job.wishes.extension && is_directory(job.input, is_missing))) return;
  const image::Encoding& encoding = job.wishes.encoding;
  const bool is_tiff = format == image::Format::kTiff;
  if (!is_tiff && (encoding.compression != "none" || encoding.is_tiled || encoding.is_pyramid))
    throw UsageError("--compression, --tiled and --pyramid are for a .tif");
  if (encoding.quality &&
      (format == image::Format::kPng || (is_tiff && encoding.compression != "jpeg")))
    throw UsageError("--quality is for .jpg, .webp, .avif, .heic and --compression jpeg");
}

}  // namespace

pipeline::Job job_for(const RunOptions& options, std::vector<std::string>& notes) {
  pipeline::Job job{.model = options.model,
                    .input = options.input,
                    .output = options.output,
                    .wishes = options.wishes,
                    .threads = options.threads.value_or(usable_cores()),
                    .memory_bytes = options.memory_bytes.value_or(usual_memory_limit_bytes()),
                    .tile = options.tile,
                    .on_progress = options.on_progress,
                    .on_forecast = options.on_forecast,
                    .stop = options.stop,
                    .is_guest = options.is_guest};
  if (options.plan) take_plan(options, job, notes);
  for (const std::string& text : options.targets) {
    engines::Target target = engines::parse_target(text);
    if (options.precision) target.options.emplace("precision", *options.precision);
    take_target(target, job);
  }
  if (options.plan && options.precision) {
    const std::string planned = job.targets.front().precision().value_or("fp32");
    if (planned != *options.precision)
      throw UsageError("the plan is for {}, and --precision asks for {}", planned,
                       *options.precision);
  } else if (options.targets.empty() && options.precision.value_or("fp32") != "fp32") {
    throw UsageError("--precision {} needs a target that has it, such as --on openvino:cpu",
                     *options.precision);
  }
  check_encoding(job);
  if (job.targets.size() == 1) job.threads = job.targets.front().threads().value_or(job.threads);
  return job;
}

records::RunRecord run(const RunOptions& options) {
  const double start = now_seconds();
  std::vector<std::string> notes;
  records::RunRecord record = pipeline::run_job(job_for(options, notes));
  record.notes.insert(record.notes.begin(), notes.begin(), notes.end());
  record.seconds = now_seconds() - start;
  record.peak_rss_bytes = peak_resident_bytes();
  return record;
}

}  // namespace flatout::commands
