#include "cli/commands.h"
#include "cli/output.h"
#include "commands/explain.h"
#include "core/output_file.h"

namespace flatout::cli {

Command explain_command() {
  struct Explain {
    commands::ExplainOptions options;
    std::optional<std::filesystem::path> html;
    bool as_json = false;
  };
  const auto state = std::make_shared<Explain>();
  return {"explain",
          "Diagnose traces, logs and tables that you already have",
          "flatout explain examples/batch_sweep.csv",
          {values("FILE", "", "Traces, logs or tables, or folders of them", state->options.files),
           values("--against", "FILE", "Compare with another machine or run, on device time",
                  state->options.against),
           html_argument(state->html), json_flag(state->as_json)},
          [state](Front& front) {
            std::optional<OutputFile> page;
            if (state->html) {
              for (const auto* inputs : {&state->options.files, &state->options.against})
                refuse_overwriting(*inputs, *state->html);
              page.emplace(*state->html);
            }
            state->options.sketches = page.has_value();
            state->options.on_progress = [&](std::string_view doing, double done) {
              front.show_progress(doing, done);
            };
            const records::Explanation explanation = commands::explain(state->options);
            print(front, explanation, state->as_json);
            if (!page) return kDone;
            for (const records::Source& source : explanation.sources)
              refuse_overwriting({source.file}, *state->html);
            page->commit(report::to_page(explanation));
            return kDone;
          }};
}

}  // namespace flatout::cli
