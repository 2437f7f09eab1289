#pragma once

#include "pipeline/job.h"

namespace flatout::commands {

// What is unset gets the default for this machine.
struct RunOptions {
  std::filesystem::path model;
  std::filesystem::path input;
  std::filesystem::path output;
  pipeline::Wishes wishes;
  std::vector<std::string> targets;      // Several share the image.
  std::optional<std::string> precision;  // Of the targets that name none.
  std::optional<int> threads;
  std::optional<int64_t> memory_bytes;
  std::optional<Size> tile;
  std::optional<std::filesystem::path> plan;  // `threads`, `memory_bytes` and `tile` outrank it.
  pipeline::OnProgress on_progress;
  std::function<void(const std::string&)> on_forecast;
  std::stop_token stop;
  bool is_guest = false;
};

// Settles the options, and adds to `notes`. Throws UsageError or Error.
pipeline::Job job_for(const RunOptions& options, std::vector<std::string>& notes);

// Throws UsageError, Cancelled or Error.
records::RunRecord run(const RunOptions& options);

}  // namespace flatout::commands
