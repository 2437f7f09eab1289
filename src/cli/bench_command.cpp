#include "cli/commands.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "commands/bench.h"

namespace flatout::cli {
namespace {

struct Bench {
  commands::BenchOptions options;
  std::optional<std::filesystem::path> csv;
  std::optional<std::filesystem::path> html;
  std::optional<std::filesystem::path> trace;
  bool as_json = false;

  ExitStatus run(Front& front) {
    options.stop = front.stop_token("interrupted");
    ReportFiles files(options, {options.baseline, options.plan});
    OutputFile* csv_file = files.open(csv);
    OutputFile* page_file = files.open(html);
    OutputFile* trace_file = files.open(trace);
    const records::BenchRecord record = with_progress(front, options, commands::bench);
    print(front, record, as_json);
    if (trace_file != nullptr && record.has_figures())
      trace_file->commit(report::to_trace(record.results));
    if (page_file != nullptr && record.has_figures()) page_file->commit(report::to_page(record));
    return finish(record, csv_file);
  }
};

}  // namespace

Command bench_command() {
  const auto state = std::make_shared<Bench>();
  commands::BenchOptions& options = state->options;
  std::vector<Argument> arguments = measuring_arguments(options);
  arguments.insert(
      arguments.end(),
      {value("--plan", "FILE", "Measure the settings that tune saved", options.plan),
       flag("--profile", "Time each layer too", options.profile),
       value("--trace", "FILE", "Write a timeline that Perfetto opens", state->trace),
       value("--baseline", "FILE", "Compare with what an earlier 'bench --json' printed",
             options.baseline),
       value("--fail-if-slower", "SHARE",
             "Fail if a row is this much slower than the baseline, beyond the noise",
             options.most_slowdown, parse_share),
       csv_argument(state->csv), html_argument(state->html), json_flag(state->as_json)});
  return {"bench", "Measure models on targets, side by side",
          "flatout bench examples/denoise.onnx --threads 1,2", arguments,
          [state](Front& front) { return state->run(front); }};
}

}  // namespace flatout::cli
