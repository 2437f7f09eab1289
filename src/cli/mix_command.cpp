#include "cli/commands.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "commands/mix.h"

namespace flatout::cli {
namespace {

struct Mix {
  commands::MeasureOptions options;
  std::optional<std::filesystem::path> csv;
  std::optional<std::filesystem::path> html;
  bool as_json = false;

  ExitStatus run(Front& front) {
    options.stop = front.stop_token("interrupted");
    commands::MeasureOptions with_models = options;
    std::ranges::copy(commands::models_in(options.models.front()),
                      std::back_inserter(with_models.models));
    ReportFiles files(with_models, {});
    OutputFile* csv_file = files.open(csv);
    OutputFile* page_file = files.open(html);
    const records::MixRecord record = with_progress(front, options, commands::mix);
    print(front, record, as_json);
    if (page_file != nullptr && record.has_figures()) page_file->commit(report::to_page(record));
    return finish(record, csv_file);
  }
};

}  // namespace

Command mix_command() {
  const auto state = std::make_shared<Mix>();
  std::vector<Argument> arguments = measuring_arguments(state->options);
  std::erase_if(arguments, [](const Argument& argument) {
    return argument.name == "--load" || argument.name == "--rate";
  });
  named(arguments, "MODEL").help = "A model, or a .toml file of workloads";
  named(arguments, "--on").help =
      "A target to run the model on beside the others; give two or more";
  named(arguments, "--budget").help = "About how long to take (default: 30s, or 90s for workloads)";
  arguments.insert(arguments.end(), {csv_argument(state->csv), html_argument(state->html),
                                     json_flag(state->as_json)});
  return {"mix", "Measure devices or programs alone, then together",
          "flatout mix examples/denoise.onnx --on ort:cpu --on openvino:cpu", arguments,
          [state](Front& front) { return state->run(front); }};
}

}  // namespace flatout::cli
