#include "cli/run_command.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/wish_arguments.h"

namespace flatout::cli {
namespace {

struct Run {
  commands::RunOptions options;
  bool as_json = false;

  ExitStatus run(Front& front) {
    std::error_code is_missing;
    const std::string state =
        is_directory(options.input, is_missing)
            ? " holds the files that were done; --skip-existing goes on from there"
            : " was not written";
    options.stop = front.stop_token("interrupted: " + options.output.string() + state);
    options.on_forecast = [&](const std::string& sentence) { front.say(sentence); };
    options.on_progress = [&](double done) { front.show_progress("", done); };
    options.is_guest = !front.owns_process();
    const records::RunRecord record = commands::run(options);
    print(front, record, as_json);
    if (!record.folder) return kDone;
    for (const auto& [input, message] : record.folder->failed)
      front.say(message.starts_with(input) ? message : fmt::format("{}: {}", input, message));
    return record.folder->failed.empty() ? kDone : kFailed;
  }
};

}  // namespace

std::vector<Argument> run_arguments(commands::RunOptions& options) {
  std::vector<Argument> all{
      values("--on", "TARGET",
             "Such as native:cpu or ort:cuda; several share the image (default: the fastest "
             "CPU engine)",
             options.targets),
      value("--threads", "N", "Threads that compute (default: every core that is allowed)",
            options.threads, count_up_to(engines::kMaxThreads)),
      value("--memory", "SIZE",
            "Limit on peak memory, such as 512M (default: half of what is free)",
            options.memory_bytes, parse_bytes),
      value("--tile", "WxH", "Size of the pieces, halo not counted (default: from the memory)",
            options.tile, parse_size),
      value("--precision", "NAME", "Of the targets, such as fp16 (default: fp32)",
            options.precision, engines::parse_precision),
      value("--plan", "FILE", "Settings that tune saved", options.plan)};
  std::ranges::move(wish_arguments(options.wishes), std::back_inserter(all));
  return all;
}

Command run_command() {
  const auto state = std::make_shared<Run>();
  commands::RunOptions& options = state->options;
  Command command{
      "run",
      "Run an image network over an image of any size, exactly",
      "flatout run examples/denoise.onnx examples/noisy.jpg clean.png",
      {value("MODEL", "FILE", "An image network: ONNX, TFLite or OpenVINO IR", options.model),
       value("IN", "PATH", "An image or a slide, or a folder of them", options.input),
       value("OUT", "PATH", "The result: .tif, .png, .jpg, .webp, .avif or .heic; or a folder",
             options.output),
       json_flag(state->as_json)},
      [state](Front& front) { return state->run(front); }};
  std::ranges::move(run_arguments(options), std::back_inserter(command.arguments));
  return command;
}

}  // namespace flatout::cli
