#include "commands/plans.h"

#include "core/machine.h"
#include "core/units.h"
#include "engines/engines.h"
#include "evidence/plan_file.h"

namespace flatout::commands {
namespace fs = std::filesystem;

records::Plan blank_plan(const fs::path& model) {
  return {.model = model.filename(),
          .model_digest = graph::digest_of(model),
          .processor = processor_name(),
          .cores = usable_cores()};
}

records::Plan open_plan(const fs::path& path, const fs::path& model,
                        std::vector<std::string>& notes) {
  records::Plan plan = evidence::read_plan(path);
  const records::Plan here = blank_plan(model);
  if (plan.model_digest != here.model_digest) {
    throw Error("{}: was tuned for {} than {}; tune it again", path.string(),
                plan.model == here.model ? "another version of the model"
                                         : fmt::format("another model, {},", plan.model),
                model.string());
  }
  if (plan.processor != here.processor || plan.cores != here.cores) {
    notes.push_back(fmt::format(
        "{} was tuned on another machine ({}, {}), so its settings may not be the best here",
        path.string(), plan.processor, counted(plan.cores, "core")));
  }
  try {
    engines::Target target = engines::parse_target(plan.settings);
    engines::engine_of(target);
    // More threads than cores can be many times slower.
    for (const char* key : {"threads", "streams"}) {
      const int count =
          key == std::string_view("threads") ? target.threads().value_or(0) : target.streams();
      if (plan.cores > here.cores && count > here.cores && target.device == "cpu")
        target.options[key] = std::to_string(here.cores);
    }
    plan.settings = target.text();
  } catch (const UsageError& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
  return plan;
}

engines::Target target_for(const records::Plan& plan, int64_t items) {
  engines::Target target = engines::parse_target(plan.settings);
  const std::vector<int64_t> calls = plan.calls_for(items);
  if (calls != std::vector{items}) target.options["calls"] = records::describe_calls(calls);
  return target;
}

}  // namespace flatout::commands
