#include "cli/commands.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "commands/sweep_script.h"
#include "commands/tune.h"
#include "evidence/plan_file.h"

namespace flatout::cli {
namespace {

struct Tune {
  commands::TuneOptions options;
  std::optional<std::filesystem::path> plan;
  std::optional<std::filesystem::path> csv;
  std::optional<std::filesystem::path> html;
  std::optional<std::filesystem::path> script;
  bool as_json = false;

  ExitStatus run(Front& front) {
    options.stop = front.stop_token("interrupted");
    ReportFiles files(options, {});
    if (script) {
      if (plan || csv || html || as_json)
        throw UsageError(
            "--emit-script measures nothing, so it takes no --plan, --csv, --html or --json");
      files.open(script)->commit(commands::sweep_script(options, *script));
      front.say("wrote " + script->string() +
                "; run it beside the model, then: flatout explain sweep.log");
      return kDone;
    }
    OutputFile* plan_file = files.open(plan);
    OutputFile* csv_file = files.open(csv);
    OutputFile* page_file = files.open(html);
    records::TuneRecord record = with_progress(front, options, commands::tune);
    // A search that was cut short mustn't replace a whole one's plan.
    if (plan_file != nullptr && record.plan && !record.interrupted) {
      plan_file->commit(evidence::plan_text(*record.plan));
    } else if (plan_file != nullptr) {
      record.notes.push_back(plan->string() + " was not written");
    } else if (record.plan && !as_json) {
      record.notes.emplace_back("--plan FILE saves these settings for run and bench");
    }
    print(front, record, as_json);
    if (page_file != nullptr && record.has_figures()) page_file->commit(report::to_page(record));
    return finish(record, csv_file);
  }
};

measure::Goal parse_goal(std::string_view text) {
  if (lower_case(text) == "latency") return measure::Goal::kLatency;
  if (lower_case(text) == "throughput") return measure::Goal::kThroughput;
  throw UsageError("'{}' is not latency or throughput", text);
}

}  // namespace

Command tune_command() {
  const auto state = std::make_shared<Tune>();
  commands::TuneOptions& options = state->options;
  std::vector<Argument> arguments = measuring_arguments(options);
  Argument& batch = named(arguments, "--batch");
  batch.help = "The batches to try, and to look for cliffs among (default: any, for throughput)";
  batch.take = [&options, take = batch.take](const std::string& text) {
    take(text);
    options.batches_are_a_range = contains(text, "..");
  };
  named(arguments, "--threads").help =
      "The numbers of threads to try (default: any that are allowed)";
  named(arguments, "--streams").help = "The numbers of streams to try (default: any)";
  named(arguments, "--precision").help = "Precisions that may be tried beside the file's own";
  named(arguments, "--image").help = "Find the best way to run an image of this size";
  named(arguments, "--rate").help = "Items a second that must be kept up with";
  named(arguments, "--budget").help = "The most time to take (default: 60s)";
  named(arguments, "--memory").help = "Limit on peak memory";
  arguments.insert(
      arguments.end(),
      {value("--goal", "GOAL",
             "latency or throughput (default: latency, unless --batch gives a choice)",
             options.goal, parse_goal),
       value("--max-p99", "TIME", "Limit on the 99th percentile of a call, such as 20ms",
             options.most_p99_seconds, parse_time_with_unit),
       value("--max-cores", "N", "Limit on the cores kept busy", options.most_cores,
             count_up_to(engines::kMaxThreads)),
       value("--tile", "LIST", "Tiles to try, halo included: 512,1024x768 or 256..2048",
             options.tiles, parse_sizes),
       value("--plan", "FILE", "Save the best settings here", state->plan),
       value("--emit-script", "FILE",
             "Only write the sweep as vendor commands, to a .sh or .bat file", state->script),
       csv_argument(state->csv), html_argument(state->html), json_flag(state->as_json)});
  return {"tune", "Search for the fastest settings, say why they win, and save a plan",
          "flatout tune examples/denoise.onnx --image 6000x4000 --plan plan.json", arguments,
          [state](Front& front) { return state->run(front); }};
}

}  // namespace flatout::cli
