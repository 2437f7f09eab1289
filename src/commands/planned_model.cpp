#include "commands/planned_model.h"

#include "commands/plans.h"
#include "engines/engines.h"
#include "engines/routes.h"
#include "engines/tools/tools.h"
#include "measure/shapes.h"

namespace flatout::commands {

PlannedModel::PlannedModel(const std::filesystem::path& model, const std::filesystem::path& plan)
    : model_(graph::read_model_file(model)) {
  std::vector<std::string> unused_notes;
  plan_ = open_plan(plan, model, unused_notes);
}

PlannedModel::PlannedModel(const std::filesystem::path& model,
                           const std::optional<engines::Target>& target,
                           const engines::Options& defaults)
    : model_(graph::read_model_file(model)) {
  const auto engines = engines::all_engines();
  const auto reader = std::ranges::find_if(
      engines, [&](const auto& engine) { return engines::reads(engine, model_.format); });
  engines::Target chosen = target.value_or(
      engines::Target{reader == engines.end() ? "ort" : std::string(reader->name), "cpu"});
  chosen.options.insert(defaults.begin(), defaults.end());
  if (!engines::reads(engines::engine_of(chosen), model_.format) || engines::tools::is_tool(chosen))
    throw UsageError("{} gives no outputs for {}", chosen.name(), name_of(model_.format));
  plan_.settings = chosen.text();
  plan_.batch = measure::settle_shapes(model_, {}, std::nullopt).unit_batch;
}

Tensors PlannedModel::run(const Tensors& inputs) {
  constexpr size_t kMostSessions = 8;
  if (inputs.size() != model_.inputs.size()) {
    throw Error("{} takes {}", model_.path, counted(std::ssize(model_.inputs), "input"));
  }
  const auto found = std::ranges::find_if(sessions_, [&](const auto& entry) {
    return std::ranges::equal(entry.first, inputs, {}, {}, &Tensor::dims);
  });
  if (found != sessions_.end()) {
    std::rotate(found, found + 1, sessions_.end());
  } else {
    std::vector<Dims> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), &Tensor::dims);
    if (sessions_.size() == kMostSessions) sessions_.erase(sessions_.begin());
    sessions_.emplace_back(shapes, open(shapes));
  }
  engines::Session& session = *sessions_.back().second;
  session.set_inputs(inputs);
  session.run();
  return session.outputs();
}

std::unique_ptr<engines::Session> PlannedModel::open(const std::vector<Dims>& shapes) const {
  const measure::Shapes usual = measure::settle_shapes(model_, {}, std::nullopt);
  const int64_t items = usual.has_batch() && usual.batch_axes[0] < shapes[0].size()
                            ? shapes[0][*usual.batch_axes[0]]
                            : 1;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const graph::InputSpec& input = model_.inputs[i];
    bool fits = input.dims.empty() || shapes[i].size() == input.dims.size();
    for (size_t at = 0; fits && at < input.dims.size(); ++at) {
      fits = at == usual.batch_axes[i] ? shapes[i][at] > 0 && shapes[i][at] == items
                                       : input.dims[at] < 0 || input.dims[at] == shapes[i][at];
    }
    if (!fits)
      throw Error("input '{}' is {}, so it cannot be {}", input.name, format_dims(input.dims),
                  format_dims(shapes[i]));
  }
  engines::Target target = target_for(plan_, items);
  // A fixed batch may be changed only where the tuning proved that right.
  const bool is_freed = plan_.batch != usual.unit_batch || plan_.call_seconds.size() > 1;
  if (usual.batch_is_fixed && !is_freed && items != usual.unit_batch) {
    target.options["calls"] =
        fmt::format("{}x{}", ceil_div(items, usual.unit_batch), usual.unit_batch);
  }
  if (const auto threads = target.threads_a_stream())
    target.options["threads"] = std::to_string(*threads);
  target.options.erase("streams");
  double preparing_seconds = 0;
  return std::move(engines::open_sessions(
                       {.model = model_, .target = target, .shapes = shapes, .is_unwatched = true},
                       usual.batch_axes, preparing_seconds)
                       .front());
}

}  // namespace flatout::commands
