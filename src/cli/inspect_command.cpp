#include "cli/commands.h"
#include "cli/output.h"
#include "cli/wish_arguments.h"
#include "commands/inspect.h"

namespace flatout::cli {

Command inspect_command() {
  struct State {
    commands::InspectOptions options;
    std::vector<std::filesystem::path> images;
    bool as_json = false;
  };
  const auto state = std::make_shared<State>();
  commands::InspectOptions& options = state->options;
  return {"inspect",
          "Show a model's geometry and arithmetic, and what will run it",
          "flatout inspect examples/denoise.onnx",
          {value("MODEL", "FILE", "An ONNX model", options.model),
           input_argument(options.wiring, state->images), output_argument(options.wiring),
           value("--image", "WxH", "Also list the tiles that could run an image of this size",
                 options.image, parse_size),
           value("--memory", "SIZE", "That they must fit in (default: half of what is free)",
                 options.memory_bytes, parse_bytes),
           value("--tile", "LIST", "Tiles to list, halo included: 512,1024x768 or 256..2048",
                 options.tiles, parse_sizes),
           value("--batch", "LIST", "Batches to list them at", options.batches,
                 counts_up_to(kMostBatch)),
           json_flag(state->as_json)},
          [state](Front& front) {
            print(front, commands::inspect(state->options), state->as_json);
            return kDone;
          }};
}

}  // namespace flatout::cli
