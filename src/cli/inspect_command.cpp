#include "cli/commands.h"
#include "cli/output.h"
#include "commands/inspect.h"

namespace flatout::cli {

Command inspect_command() {
  struct State {
    std::filesystem::path model;
    bool as_json = false;
  };
  const auto state = std::make_shared<State>();
  return {"inspect",
          "Show a model's geometry and arithmetic, and what will run it",
          "flatout inspect examples/denoise.onnx",
          {value("MODEL", "FILE", "An ONNX model", state->model), json_flag(state->as_json)},
          [state] {
            print(commands::inspect(state->model), state->as_json);
            return kDone;
          }};
}

}  // namespace flatout::cli
