#pragma once

#include "cli/command_line.h"
#include "commands/measuring.h"
#include "core/output_file.h"

namespace flatout::cli {

// The arguments that all measuring commands take.
std::vector<Argument> measuring_arguments(commands::MeasureOptions& options);

// The one of that name, which must be there.
Argument& named(std::vector<Argument>& arguments, std::string_view name);

inline Argument csv_argument(std::optional<std::filesystem::path>& path) {
  return value("--csv", "FILE", "Write the results as a table", path);
}

// Files that a command writes at its end. They are opened first, so that no measurement is lost to
// a wrong path.
class ReportFiles {
 public:
  // None of these is ever overwritten.
  ReportFiles(const commands::MeasureOptions& options,
              std::initializer_list<std::optional<std::filesystem::path>> other_inputs);

  // Null without a path. Throws Error.
  OutputFile* open(const std::optional<std::filesystem::path>& path);

 private:
  std::vector<std::filesystem::path> models_;
  std::vector<std::filesystem::path> inputs_;
  std::deque<OutputFile> files_;
};

// Throws Cancelled if `command` was stopped before it had a row.
template <class Options, class Function>
auto with_progress(Front& front, Options& options, const Function& command) {
  options.on_progress = [&](std::string_view doing, double done) {
    front.show_progress(doing, done);
  };
  auto record = command(options);
  if (record.results.empty() && record.interrupted) throw Cancelled();
  return record;
}

// Writes the table, if there is a file and anything was measured. Throws what ended the command.
ExitStatus finish(const records::BenchRecord& record, OutputFile* csv_file);

}  // namespace flatout::cli
