#pragma once

#include "cli/command_line.h"
#include "commands/measuring.h"
#include "core/output_file.h"

namespace flatout::cli {

// The arguments that all measuring commands take.
std::vector<Argument> measuring_arguments(commands::MeasureOptions& options);

// Files that a command writes at its end. They are opened first, so that no measurement is lost to
// a wrong path.
class ReportFiles {
 public:
  // None of these is ever overwritten.
  ReportFiles(const commands::MeasureOptions& options,
              const std::optional<std::filesystem::path>& other_input);

  // Null without a path. Throws Error.
  OutputFile* open(const std::optional<std::filesystem::path>& path);

 private:
  std::vector<std::filesystem::path> models_;
  std::vector<std::filesystem::path> inputs_;
  std::deque<OutputFile> files_;
};

}  // namespace flatout::cli
