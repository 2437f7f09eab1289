#include "report/explanation.h"
#include "report/json_document.h"

namespace flatout::report {
namespace {

using records::CallSplit;

Json json_of(const std::vector<records::WorkTotal>& totals) {
  Json list = Json::array();
  for (const records::WorkTotal& total : totals)
    list.push_back({{"name", total.name}, {"count", total.count}, {"ms", 1e3 * total.seconds}});
  return list;
}

Json json_of(const CallSplit& call, bool is_split) {
  const auto part = [&](double seconds) { return is_split ? Json(1e3 * seconds) : Json(); };
  return {{"name", call.name},
          {"calls", call.count},
          {"call_ms", 1e3 * call.seconds},
          {"waiting_ms", part(call.waiting_seconds)},
          {"copy_ms", part(call.copy_seconds)},
          {"rest_ms", part(call.rest_seconds())}};
}

Json json_of(const records::Usage& usage) {
  Json calls = Json::array();
  for (const CallSplit& call : usage.calls)
    calls.push_back(json_of(call, usage.span_seconds.has_value()));
  Json longest = Json::array();
  for (const CallSplit& call : usage.longest_calls) {
    longest.push_back(json_of(call, true));
    longest.back()["correlation"] = call.correlation;
    longest.back()["waited_for"] = json_of(call.waited_for);
  }
  return {{"file", usage.file},
          {"pid", usage.process == 0 ? Json() : Json(usage.process)},
          {"program", or_null(usage.program)},
          {"device", or_null(usage.device)},
          {"span_ms", milliseconds(usage.span_seconds)},
          {"device_ms", 1e3 * usage.busy_seconds},
          {"kernel_ms", 1e3 * usage.seconds_of(false)},
          {"copy_ms", 1e3 * usage.seconds_of(true)},
          {"calls", calls},
          {"longest_calls", longest},
          {"work", json_of(usage.work)}};
}

Json json_of(const records::Run& run) {
  const records::Result& result = run.result;
  const records::Placement& placement = result.placement;
  const auto known = [](double value) { return value > 0 ? Json(value) : Json(); };
  const bool is_placed = run.has_placement || placement.fallback_layers > 0;
  return {{"file", run.file},
          {"model", or_null(result.model)},
          {"target", or_null(result.target)},
          {"device", or_null(placement.device)},
          {"engine_version", or_null(placement.engine_version)},
          {"precision", or_null(placement.precision)},
          {"options", or_null(run.options)},
          {"batch", result.batch},
          {"threads", placement.threads > 0 ? Json(placement.threads) : Json()},
          {"streams", result.streams},
          {"error", or_null(result.error)},
          {"items_per_second", known(result.items_per_second.value)},
          {"latency_ms", {{"p50", milliseconds(result.p50_seconds)}}},
          {"compute_ms", milliseconds(run.compute_seconds)},
          {"enqueue_ms", milliseconds(run.enqueue_seconds)},
          {"copy_in_ms", milliseconds(result.copies.in_seconds)},
          {"copy_out_ms", milliseconds(result.copies.out_seconds)},
          {"load_ms", known(1e3 * result.load_seconds)},
          {"first_call_ms", known(1e3 * result.first_call_seconds)},
          {"accelerator_parts", is_placed ? Json(placement.accelerator_parts) : Json()},
          {"fallback_layers", is_placed ? Json(placement.fallback_layers) : Json()},
          {"profile", result.profile ? describe(*result.profile) : Json()}};
}

}  // namespace

std::string to_json(const records::Explanation& explanation) {
  Json document{{"format", kFormat}};
  for (const char* list : {"findings", "files", "processes", "results"})
    document[list] = Json::array();
  for (const records::Finding& finding : explanation.findings)
    document["findings"].push_back(describe(finding));
  for (const auto& [file, format] : explanation.sources)
    document["files"].push_back({{"file", file}, {"kind", format}});
  for (const records::Usage& usage : explanation.processes)
    document["processes"].push_back(json_of(usage));
  for (const records::Run& run : explanation.runs) document["results"].push_back(json_of(run));
  document["notes"] = explanation.notes;
  return dump(document);
}

}  // namespace flatout::report
