#include "cli/commands.h"
#include "cli/interrupts.h"
#include "cli/output.h"
#include "commands/run.h"
#include "report/progress_bar.h"

namespace flatout::cli {
namespace {

struct Run {
  commands::RunOptions options;
  bool as_json = false;

  ExitStatus run() {
    options.stop =
        stop_on_interrupt(line_of("interrupted: " + options.output.string() + " was not written"));
    records::RunRecord record;
    {
      report::ProgressBar bar;
      options.on_progress = [&](double done) { bar.show(done); };
      record = commands::run(options);
    }
    print(record, as_json);
    return kDone;
  }
};

}  // namespace

Command run_command() {
  const auto state = std::make_shared<Run>();
  commands::RunOptions& options = state->options;
  return {"run",
          "Run an image network over an image of any size, exactly",
          "flatout run examples/denoise.onnx examples/noisy.jpg clean.png",
          {value("MODEL", "FILE", "An ONNX model from one image to one image", options.model),
           value("IN", "FILE", "A TIFF, PNG, JPEG or WebP image", options.input),
           value("OUT", "FILE", "The result: .tif, .png or .jpg", options.output),
           values("--on", "TARGET",
                  "Such as native:cpu or ort:cuda; several share the image (default: the fastest "
                  "CPU engine)",
                  options.targets),
           value("--threads", "N", "Threads that compute (default: every core that is allowed)",
                 options.threads,
                 [](std::string_view text) {
                   return static_cast<int>(parse_count(text, engines::kMaxThreads));
                 }),
           value("--memory", "SIZE",
                 "Limit on peak memory, such as 512M (default: half of what is free)",
                 options.memory_bytes, parse_bytes),
           value("--tile", "WxH", "Size of the pieces, halo not counted (default: from the memory)",
                 options.tile, parse_size),
           value("--plan", "FILE", "Settings that tune saved", options.plan),
           json_flag(state->as_json)},
          [state] { return state->run(); }};
}

}  // namespace flatout::cli
