#include "cli/commands.h"
#include "cli/interrupts.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "commands/mix.h"

namespace flatout::cli {
namespace {

struct Mix {
  commands::MeasureOptions options;
  std::optional<std::filesystem::path> csv;
  bool as_json = false;

  ExitStatus run() {
    options.stop = stop_on_interrupt(line_of("interrupted"));
    commands::MeasureOptions with_models = options;
    std::ranges::copy(commands::models_in(options.models.front()),
                      std::back_inserter(with_models.models));
    ReportFiles files(with_models, {});
    OutputFile* csv_file = files.open(csv);
    const records::MixRecord record = with_progress(options, commands::mix);
    print(record, as_json);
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
  const auto named = [&](const char* name) -> Argument& {
    return *std::ranges::find(arguments, name, &Argument::name);
  };
  named("MODEL").help = "A model, or a .toml file of workloads";
  named("--on").help = "A target to run the model on beside the others; give two or more";
  named("--budget").help = "About how long to take (default: 30s, or 90s for workloads)";
  arguments.insert(arguments.end(),
                   {value("--csv", "FILE", "Write the results as a table", state->csv),
                    json_flag(state->as_json)});
  return {"mix", "Measure devices or programs alone, then together",
          "flatout mix examples/denoise.onnx --on ort:cpu --on openvino:cpu", arguments,
          [state] { return state->run(); }};
}

}  // namespace flatout::cli
