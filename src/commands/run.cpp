#include "commands/run.h"

#include "core/clock.h"
#include "core/machine.h"
#include "engines/engines.h"

namespace flatout::commands {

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
  if (options.target) {
    const engines::Target target = engines::parse_target(*options.target);
    if (!engines::reads(engines::engine_of(target), graph::Format::kOnnx)) {
      throw UsageError("{} does not read ONNX models, which are what run takes", target.name());
    }
    if (target.streams() > 1)
      throw UsageError("run makes one call at a time, and takes no streams");
    job.threads = target.threads().value_or(job.threads);
    job.target = target;
  }
  records::RunRecord record = pipeline::run_image_file(job);
  record.seconds = now_seconds() - start;
  record.peak_rss_bytes = peak_resident_bytes();
  return record;
}

}  // namespace flatout::commands
