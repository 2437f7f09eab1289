#pragma once

#include "pipeline/image_file_job.h"

namespace flatout::commands {

// What is unset gets the default for this machine.
struct RunOptions {
  std::filesystem::path model;
  std::filesystem::path input;
  std::filesystem::path output;
  std::vector<std::string> targets;  // Several share the image.
  std::optional<int> threads;
  std::optional<int64_t> memory_bytes;
  std::optional<Size> tile;
  std::optional<std::filesystem::path> plan;  // The options above outrank it.
  pipeline::OnProgress on_progress;
  std::stop_token stop;
};

// Throws UsageError, Cancelled or Error.
records::RunRecord run(const RunOptions& options);

}  // namespace flatout::commands
