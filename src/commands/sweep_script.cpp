#include "commands/sweep_script.h"

#include <fmt/ranges.h>

#include <set>

#include "core/quoting.h"
#include "engines/engines.h"
#include "engines/tools/tools.h"

namespace flatout::commands {
namespace {

namespace fs = std::filesystem;
namespace tools = engines::tools;
using Command = std::vector<std::string>;

constexpr size_t kMostCommands = 2048;
constexpr const char* kLog = "sweep.log";

std::vector<engines::Target> targets_for(const MeasureOptions& options, graph::Format format) {
  std::vector<std::string> texts = options.targets;
  if (texts.empty() && format == graph::Format::kTflite) texts = {"benchmark_model:cpu"};
  if (texts.empty())
    texts = {format == graph::Format::kOpenVinoIr ? "benchmark_app:cpu" : "trtexec:gpu"};
  std::vector<engines::Target> targets;
  for (const std::string& text : texts) {
    std::vector swept{engines::parse_target(text)};
    if (!tools::is_tool(swept.front()) ||
        !engines::reads(engines::engine_of(swept.front()), format)) {
      throw UsageError(
          "a script needs trtexec, benchmark_app or benchmark_model, and one that reads {}; not {}",
          name_of(format), text);
    }
    sweep(swept, "precision", options.precisions);
    sweep(swept, "streams", options.streams);
    if (swept.front().device == "cpu")
      sweep(swept, "threads",
            options.threads.empty() ? std::vector<int64_t>{1, 2, 4} : options.threads);
    targets.insert(targets.end(), swept.begin(), swept.end());
  }
  return targets;
}

std::vector<Command> commands_for(const MeasureOptions& options, const fs::path& path) {
  const measure::Inputs inputs(measure::read_named(path), options.inputs);
  const measure::Shapes& shapes = inputs.shapes();
  std::vector<int64_t> batches = options.batches;
  if (batches.empty())
    batches =
        shapes.batch_is_fixed ? std::vector{shapes.asked_batch} : parse_counts("1..32", INT32_MAX);
  std::vector<Command> commands;
  for (const engines::Target& target : targets_for(options, inputs.model().format)) {
    for (const int64_t batch : batches) {
      if (commands.size() == kMostCommands)
        throw UsageError("that sweep has over {} commands", kMostCommands);
      const engines::Setup setup{inputs.model(), target, shapes.at(batch)};
      if (target.engine == "trtexec" && graph::overrides_fixed_sizes(setup.model, setup.shapes))
        throw Error("{}: trtexec cannot change its fixed sizes; export it with free ones",
                    path.string());
      tools::Job job = tools::job_for(setup);
      job.file = fs::path(job.file).filename();
      if (job.file.starts_with('-')) job.file.insert(0, "./");
      job.seconds = 3;
      Command& command = commands.emplace_back(tools::arguments_for(job));
      command.insert(command.begin(), target.engine);
    }
  }
  return commands;
}

// Inside quotes cmd.exe reads only percent signs. It has no way to hold a quote or a line's end.
std::string batch_word(const std::string& word) {
  if (std::ranges::any_of(word, [](unsigned char byte) { return byte == '"' || byte < ' '; }) ||
      word.ends_with('\\'))
    throw Error("a batch file cannot hold the name '{}'", word);
  if (shell_word(word) == word) return word;
  std::string quoted = "\"";
  for (const char letter : word) quoted.append(letter == '%' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string sweep_script(const MeasureOptions& options, const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  const bool is_batch = suffix == ".bat" || suffix == ".cmd";
  if (!is_batch && suffix != ".sh")
    throw UsageError("--emit-script: {} must end in .sh or .bat", path.string());
  const std::string purpose = fmt::format(
      "Run this beside the model, with the tools on the PATH. Then, anywhere: flatout explain {}",
      kLog);
  std::string script =
      is_batch ? "@echo off\r\nsetlocal DisableDelayedExpansion\r\nchcp 65001 >nul\r\nrem " +
                     purpose + "\r\n"
               : "#!/bin/sh\n# " + purpose + "\nPATH=$PATH:/usr/src/tensorrt/bin\n";
  std::set<std::string> checked;
  for (const fs::path& model : options.models) {
    for (Command& command : commands_for(options, model)) {
      if (checked.insert(command.front()).second) {
        script += is_batch ? fmt::format("where {} >nul || exit /b 1\r\n", command.front())
                           : fmt::format(
                                 "command -v {0} >/dev/null || {{ echo '{0} is not on the PATH' "
                                 ">&2; exit 1; }}\n",
                                 command.front());
      }
      for (std::string& word : command) word = is_batch ? batch_word(word) : shell_word(word);
      const std::string line = fmt::to_string(fmt::join(command, " "));
      // The log gets each command too, which is where `explain` finds its settings.
      script += is_batch ? fmt::format(">>{0} echo {1}\r\n>>{0} 2>&1 {1}\r\n", kLog, line)
                         : fmt::format("printf '%s\\n' {2} | tee -a {0}\n{1} >>{0} 2>&1\n", kLog,
                                       line, shell_word(line));
    }
  }
  return script;
}

}  // namespace flatout::commands
