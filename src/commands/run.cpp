#include "commands/run.h"

#include <chrono>

#include "core/machine.h"
#include "engines/engines.h"

namespace flatout::commands {

records::RunRecord run(const RunOptions& options) {
  const auto start = std::chrono::steady_clock::now();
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
    engines::check_target(target);
    job.threads = static_cast<int>(target.count("threads", kMaxThreads).value_or(job.threads));
    job.target = target;
  }
  records::RunRecord record = pipeline::run_image_file(job);
  record.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  record.peak_rss_bytes = peak_resident_bytes();
  return record;
}

}  // namespace flatout::commands
