#include <nlohmann/json.hpp>

#include "evidence/readers.h"
#include "evidence/runs/trtexec.h"

namespace flatout::evidence {
namespace {

using nlohmann::json;
using records::Layer;
using records::Run;

Run report() {
  return {.result = {.target = "trtexec", .placement = {.kind = records::DeviceKind::kAccelerator}},
          .tool = "trtexec",
          .is_report = true};
}

// The keys were renamed in version 8.
double seconds_at(const json& call, const char* key, const char* old_key = "") {
  return 1e-3 * call.value(call.contains(key) ? key : old_key, 0.0);
}

Run read_times(const json& calls) {
  const auto column = [&](const auto& value_of) {
    std::vector<double> values(calls.size());
    std::ranges::transform(calls, values.begin(), value_of);
    return values;
  };
  const auto of = [&](const char* key, const char* old_key = "") {
    return column([&](const json& call) { return seconds_at(call, key, old_key); });
  };
  Run run = report();
  run.compute_history = of("computeMs");
  const double compute = median_of(run.compute_history);
  const double wall = std::ranges::max(of("endD2hMs", "endOutMs")) -
                      std::ranges::min(of("startH2dMs", "startInMs"));
  if (!(compute > 0)) throw Error("holds no times");
  const auto count = static_cast<double>(calls.size());
  run.result.calls = count;
  run.set_figures(std::max(compute, median_of(of("latencyMs"))),
                  wall > 0 ? std::optional(count / wall) : std::nullopt);
  run.compute_seconds = compute;
  run.result.copies = {median_of(of("h2dMs", "inMs")), median_of(of("d2hMs", "outMs"))};
  run.enqueue_seconds = median_of(column([](const json& call) {
    return seconds_at(call, "endEnqMs") - seconds_at(call, "startEnqMs");
  }));
  return run;
}

Run read_profile(const json& entries) {
  records::Layers layers;
  for (const json& entry : entries) {
    if (entry.contains("name")) {
      layers.push_back(trtexec_layer(entry["name"].get<std::string>(),
                                     std::max(0.0, seconds_at(entry, "averageMs"))));
    }
  }
  Run run = report();
  set_trtexec_profile(run, std::move(layers), entries.front().value("count", 0));
  return run;
}

void place(const records::Layers& layers, Run& run) {
  records::Placement& placement = run.result.placement;
  for (const Layer& layer : layers) {
    if (layer.device == "DLA") ++placement.accelerator_parts;
    if (layer.device == "GPU" && layer.op != "Reformat")
      placement.fallback_names.push_back(layer.name);
  }
  if (placement.accelerator_parts == 0) placement.fallback_names.clear();
  placement.fallback_layers = static_cast<int>(placement.fallback_names.size());
  run.has_placement = true;
  if (run.result.target == "trtexec")
    run.result.target = placement.accelerator_parts > 0 ? "trtexec:dla" : "trtexec:gpu";
}

Run read_layer_info(const json& entries) {
  Run run = report();
  records::Layers layers;
  for (const json& entry : entries) {
    Layer layer =
        trtexec_layer(entry.is_string() ? entry.get<std::string>() : entry.value("Name", ""), 0);
    const std::string type = entry.is_object() ? entry.value("LayerType", "") : "";
    if (type == "DLA") layer.device = "DLA";
    if (type == "Reformat" || type == "NoOp" || type == "Constant" || type == "FinishNvmRegion")
      layer.op = "Reformat";
    layers.push_back(layer);
  }
  if (entries.empty() || !entries.front().is_object()) {
    set_trtexec_profile(run, layers, 0);
    run.result.profile.reset();
  } else {
    place(layers, run);
  }
  return run;
}

}  // namespace

Layer trtexec_layer(std::string_view name, double seconds) {
  static const Pattern reformat(R"(^Reformatting |reformatter|(?:to|from) nvm$|finish$| copy$)");
  Layer layer{.name = std::string(name), .device = "GPU", .seconds = seconds};
  if (reformat.finds(name)) layer.op = "Reformat";
  return layer;
}

void set_trtexec_profile(Run& run, records::Layers layers, int calls) {
  // The GPU's own fused nodes are in braces too. Only a DLA has tensors moved to "nvm".
  const bool has_dla = run.result.placement.accelerator_parts > 0 ||
                       std::ranges::any_of(layers, [](const Layer& layer) {
                         return layer.op == "Reformat" && layer.name.ends_with(" nvm");
                       });
  double seconds = 0;
  for (Layer& layer : layers) {
    const bool is_in_braces = layer.name.starts_with('{') && layer.name.ends_with('}');
    if (is_in_braces && (has_dla || run.result.target.starts_with("trtexec:dla")))
      layer.device = "DLA";
    seconds += layer.seconds;
  }
  if (has_dla && !run.has_placement) place(layers, run);
  run.result.profile = {std::move(layers), calls, seconds};
}

bool read_trtexec_json(const json& document, records::Evidence& evidence) {
  const bool is_list = document.is_array() && !document.empty();
  if (is_list && document.front().contains("computeMs")) {
    evidence.runs.push_back(read_times(document));
  } else if (is_list && document.back().contains("averageMs")) {
    evidence.runs.push_back(read_profile(document));
  } else if (document.contains("Layers") && document["Layers"].is_array()) {
    evidence.runs.push_back(read_layer_info(document["Layers"]));
  } else {
    return false;
  }
  return true;
}

}  // namespace flatout::evidence
