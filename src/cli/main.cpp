#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/interrupts.h"
#include "commands/inspect.h"
#include "commands/run.h"
#include "core/error.h"
#include "core/units.h"
#include "report/json.h"
#include "report/progress_bar.h"
#include "report/text.h"

namespace flatout::cli {
namespace {

enum ExitStatus : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

std::string line_of(std::string_view message) {
  return "flatout: " + report::printable(message) + '\n';
}
void say(std::string_view message) { std::cerr << line_of(message); }

template <class Record>
void print(const Record& record, bool as_json) {
  std::cout << (as_json ? report::to_json(record) : report::to_text(record)) << std::flush;
  if (!std::cout) throw Error("cannot write to standard output");
}

// The options of `run` that have a syntax of their own, as they were typed.
struct Typed {
  std::optional<std::string> threads;
  std::optional<std::string> memory;
  std::optional<std::string> tile;
};

template <class Parse>
auto parse_option(std::string_view flag, const std::optional<std::string>& text, Parse parse)
    -> std::optional<decltype(parse(*text))> {
  if (!text) return std::nullopt;
  try {
    return parse(*text);
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", flag, error.what());
  }
}

void read_typed(const Typed& typed, commands::RunOptions& options) {
  options.threads = parse_option("--threads", typed.threads, [](std::string_view text) {
    return static_cast<int>(parse_count(text, commands::kMaxThreads));
  });
  options.memory_bytes = parse_option("--memory", typed.memory, parse_bytes);
  options.tile = parse_option("--tile", typed.tile, parse_size);
}

void add_path(CLI::App& command, const char* name, std::filesystem::path& path, const char* help) {
  command.add_option<std::filesystem::path, std::string>(name, path, help)
      ->required()
      ->type_name("FILE");
}

void run(commands::RunOptions options, bool as_json) {
  options.stop =
      stop_on_interrupt(line_of("interrupted: " + options.output.string() + " was not written"));
  records::RunRecord record;
  try {
    report::ProgressBar bar;
    options.on_progress = [&](double done) { bar.show(done); };
    record = commands::run(options);
  } catch (const Cancelled&) {
    die_of_interrupt();
  }
  for (const std::string& note : record.notes) say("note: " + note);
  print(record, as_json);
}

int parse_and_dispatch(int argc, char** argv) {
  CLI::App app("flatout runs neural networks as fast as the machine allows.", "flatout");
  app.set_version_flag("--version", "flatout " FLATOUT_VERSION);
  app.require_subcommand(0, 1);
  commands::RunOptions options;
  bool as_json = false;

  CLI::App& run_command =
      *app.add_subcommand("run", "Run an image network over an image of any size, exactly");
  run_command.footer("Example:\n  flatout run examples/denoise.onnx examples/noisy.jpg clean.png");
  add_path(run_command, "MODEL", options.model, "An ONNX model from one image to one image");
  add_path(run_command, "IN", options.input, "A TIFF, PNG, JPEG or WebP image");
  add_path(run_command, "OUT", options.output, "The result: .tif, .png or .jpg");
  Typed typed;
  const auto add_option = [&](const char* flag, const char* type, std::optional<std::string>& text,
                              const char* help) {
    run_command.add_option(flag, text, help)->type_name(type);
  };
  add_option("--on", "TARGET", options.target,
             "native:cpu or ort:cpu (default: the fastest that can run the model)");
  add_option("--threads", "N", typed.threads,
             "Threads that compute (default: every core that is allowed)");
  add_option("--memory", "SIZE", typed.memory,
             "Limit on peak memory, such as 512M (default: half of what is free)");
  add_option("--tile", "WxH", typed.tile,
             "Size of the pieces, halo not counted (default: from the memory)");

  CLI::App& inspect_command = *app.add_subcommand(
      "inspect", "Show a model's geometry and arithmetic, and what will run it");
  inspect_command.footer("Example:\n  flatout inspect examples/denoise.onnx");
  add_path(inspect_command, "MODEL", options.model, "An ONNX model");

  for (CLI::App* command : {&run_command, &inspect_command}) {
    command->add_flag("--json", as_json, "Print one JSON document");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError("{} (see --help)", error.what());
  }
  if (run_command.parsed()) {
    read_typed(typed, options);
    run(options, as_json);
  } else if (inspect_command.parsed()) {
    print(commands::inspect(options.model), as_json);
  } else {
    std::cerr << app.help();
    return kWrongUsage;
  }
  return kDone;
}

}  // namespace
}  // namespace flatout::cli

int main(int argc, char** argv) {
  using namespace flatout::cli;
  try {
    return parse_and_dispatch(argc, argv);
  } catch (const flatout::UsageError& error) {
    say(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    say("the system ran out of memory; a lower --memory may help");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return kFailed;
}
