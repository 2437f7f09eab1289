#include "cli/commands.h"
#include "cli/output.h"
#include "commands/explain.h"

namespace flatout::cli {

Command explain_command() {
  struct Explain {
    commands::ExplainOptions options;
    bool as_json = false;
  };
  const auto state = std::make_shared<Explain>();
  return {"explain",
          "Diagnose traces, logs and tables that you already have",
          "flatout explain examples/batch_sweep.csv",
          {values("FILE", "", "Traces, logs or tables, or folders of them", state->options.files),
           values("--against", "FILE", "Compare with another machine or run, on device time",
                  state->options.against),
           json_flag(state->as_json)},
          [state] {
            print(commands::explain(state->options), state->as_json);
            return kDone;
          }};
}

}  // namespace flatout::cli
