#include "report/results_json.h"

#include <fmt/ranges.h>

#include "report/json_document.h"

namespace flatout::report {
namespace {

using records::Result;
using report::describe;

const char* name_of(records::DeviceKind kind) {
  return std::array{"cpu", "accelerator", "software"}.at(static_cast<size_t>(kind));
}

Json describe(const std::optional<records::Agreement>& agreement) {
  const records::Agreement known = agreement.value_or(records::Agreement{});
  const Json object{{"agrees", known.holds()},
                    {"error", known.error},
                    {"tolerance", known.tolerance},
                    {"top1_agreement", or_null(known.top1)},
                    {"items", known.items}};
  return agreement ? object : Json();
}

Json figures_of(const Result& result) {
  constexpr std::array kVerdicts{"best", "tie", "undecided", "slower"};
  const records::Placement& placement = result.placement;
  const records::Estimate& rate = result.items_per_second;
  const records::Estimate& ratio = result.cost_over_best;
  const auto if_ranked = [&](const Json& value) { return result.rank ? value : Json(); };
  return {
      {"rank", or_null(result.rank)},
      {"verdict", if_ranked(kVerdicts.at(static_cast<size_t>(result.verdict)))},
      {"items_per_second", rate.value},
      {"items_per_second_interval", {{"low", rate.low}, {"high", rate.high}}},
      {"latency_ms",
       {{"p50", milliseconds(result.p50_seconds)},
        {"p90", milliseconds(result.p90_seconds)},
        {"p99", milliseconds(result.p99_seconds)}}},
      {"time_over_best",
       {{"ratio", if_ranked(ratio.value)},
        {"low", if_ranked(ratio.low)},
        {"high", if_ranked(ratio.high)}}},
      {"calls", static_cast<int64_t>(result.calls)},
      {"cpu_ms_per_item",
       result.cpu_seconds_per_item > 0 ? Json(1e3 * result.cpu_seconds_per_item) : Json()},
      {"peak_rss_mb", megabytes(result.peak_rss_bytes)},
      {"load_ms", 1e3 * result.load_seconds},
      {"compile_ms", 1e3 * result.compile_seconds},
      {"first_call_ms", 1e3 * result.first_call_seconds},
      {"copy_in_ms", milliseconds(result.copies.in_seconds)},
      {"copy_out_ms", milliseconds(result.copies.out_seconds)},
      {"device", placement.device},
      {"device_kind", name_of(placement.kind)},
      {"engine_version", placement.engine_version},
      {"precision", placement.precision},
      {"threads", placement.threads > 0 ? Json(placement.threads) : Json()},
      {"accelerator_parts", placement.accelerator_parts},
      {"fallback_layers", placement.fallback_layers},
  };
}

void blank(Json& value) {
  if (!value.is_object()) value = nullptr;
  for (Json& member : value) blank(member);
}

// All that is one value.
Json row_of(const Result& result) {
  const char* if_measured = result.is_right() ? "ok" : "wrong";
  Json row{
      {"model", result.model},         {"target", result.target},
      {"settings", result.settings},   {"batch", result.batch},
      {"streams", result.streams},     {"status", result.is_measured() ? if_measured : "failed"},
      {"error", or_null(result.error)}};
  Json figures = figures_of(result);
  if (!result.is_measured()) blank(figures);
  row.update(figures);
  row["reference"] = describe(result.with_reference);
  row["first_model"] = describe(result.with_first_model);
  if (const auto& role = result.role) {
    row["workload"] = role->workload;
    row["phase"] = role->phase;
    row["deadline_ms"] = milliseconds(role->deadline_seconds);
    row["missed_share"] = role->deadline_seconds ? Json(role->missed_share) : Json();
  }
  if (const auto& image = result.image) {
    row["image"] = {{"seconds", image->seconds},
                    {"megapixels_per_second", image->pixels_per_second / 1e6},
                    {"peak_rss_mb", image->peak_bytes / kMegabyte},
                    {"fits", image->fits},
                    {"estimated", image->is_estimate},
                    {"tiling", image->tile ? report::describe(*image->tile) : Json()}};
  }
  return row;
}

Json describe(const Result& result) {
  Json row = row_of(result);
  row["shapes"] = result.shapes;
  row["fallback_nodes"] = result.placement.fallback_names;
  row["profile"] = result.profile ? describe(*result.profile) : Json();
  row["blocks"] = Json::array();
  for (const records::Block& block : result.blocks) {
    row["blocks"].push_back({{"round", block.round},
                             {"seconds", block.seconds},
                             {"items", block.items},
                             {"p50_ms", 1e3 * block.median_seconds}});
  }
  return row;
}

Json describe(const Clock& clock) {
  return {{"name", clock.name},
          {"mhz", clock.mhz},
          {"most_mhz", clock.most_mhz},
          {"governor", or_null(clock.governor)}};
}

template <class Item>
Json describe_all(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

Json document_of(const records::BenchRecord& bench) {
  const records::Conditions& machine = bench.conditions;
  return {
      {"format", kFormat},
      {"load", bench.load.name()},
      {"rate", bench.load.has_rate() ? Json(bench.load.items_per_second) : Json()},
      {"seconds", bench.seconds},
      {"interrupted", bench.interrupted},
      {"machine",
       {{"processor", machine.processor},
        {"cores", machine.cores},
        {"quota_cores", or_null(machine.quota_cores)},
        {"foreign_cores", machine.foreign_cores},
        {"stolen_cores", machine.stolen_cores},
        {"power_mode", or_null(machine.power.mode)},
        {"clocks", describe_all(machine.power.clocks)},
        {"yardstick_gflops", machine.yardstick_flops_per_second.value / 1e9}}},
      {"results", describe_all(bench.results)},
      {"findings", describe_all(bench.findings)},
      {"notes", bench.notes},
  };
}

// A spreadsheet would run a text that starts like a formula.
std::string csv_cell(const Json& value) {
  if (!value.is_string()) {
    const std::string text = value.dump();
    return text == "null" ? "" : text;
  }
  const auto& text = value.get_ref<const std::string&>();
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

Json describe(const records::Profile& profile) {
  const records::Peak peak = profile.peak.value_or(records::Peak{});
  const auto ratio = [](double amount, double divisor) {
    return amount > 0 && divisor > 0 ? Json(amount / divisor) : Json();
  };
  Json layers = Json::array();
  for (const records::Layer& layer : profile.layers) {
    layers.push_back(
        {{"name", layer.name},
         {"op", layer.op},
         {"kernel", layer.kernel},
         {"device", layer.device},
         {"precision", or_null(layer.precision)},
         {"ms", 1e3 * layer.seconds},
         {"launch_only", layer.is_launch},
         {"gflops", ratio(layer.flops, 1e9 * layer.seconds)},
         {"share_of_peak_flops", ratio(layer.flops, layer.seconds * peak.flops_per_second)},
         {"gb_per_second", ratio(layer.bytes, 1e9 * layer.seconds)},
         {"share_of_peak_bandwidth", ratio(layer.bytes, layer.seconds * peak.bytes_per_second)}});
  }
  return {{"call_ms", 1e3 * profile.call_seconds},
          {"peak_gflops", ratio(peak.flops_per_second, 1e9)},
          {"peak_gb_per_second", ratio(peak.bytes_per_second, 1e9)},
          {"layers", layers}};
}

Json describe(const records::Finding& finding) {
  Json evidence = Json::object();
  for (const auto& [name, value] : finding.evidence) {
    std::visit([&, &name = name](const auto& held) { evidence[name] = held; }, value);
  }
  return {{"id", finding.id},
          {"subject", or_null(finding.subject)},
          {"summary", finding.summary},
          {"evidence", evidence},
          {"advice", finding.advice}};
}

std::string to_json(const records::Devices& devices) {
  Json list = Json::array();
  for (const records::Device& device : devices) {
    list.push_back({{"target", device.target},
                    {"usable", device.usable()},
                    {"device", or_null(device.name)},
                    {"device_kind", name_of(device.kind)},
                    {"engine_version", or_null(device.engine_version)},
                    {"reason", or_null(device.missing)},
                    {"install", or_null(device.remedy)}});
  }
  return dump({{"format", kFormat}, {"devices", list}});
}

std::string to_json(const records::BenchRecord& bench) { return dump(document_of(bench)); }

std::string to_json(const records::TuneRecord& tune) {
  Json document = document_of(tune);
  const Json first = tune.results.empty() ? Json() : row_of(tune.results.front());
  document["goal"] = tune.goal;
  document["search_seconds"] = tune.search_seconds;
  document["best"] = tune.plan ? first : Json();
  document["nearest"] = tune.unmet_limits.empty() ? Json() : first;
  document["unmet_limits"] = or_null(tune.unmet_limits);
  document["gains"] = Json::array();
  for (const auto& [target, ratio] : tune.gains) {
    document["gains"].push_back(
        {{"over", target}, {"ratio", ratio.value}, {"low", ratio.low}, {"high", ratio.high}});
  }
  document["frontier"] = tune.frontier;
  document["tiles"] = tune.tiles ? report::describe(*tune.tiles) : Json();
  document["recipe"] = tune.recipe;
  return dump(document);
}

std::string to_json(const records::MixRecord& mix) {
  Json document = document_of(mix);
  document["best_subset"] = mix.best_subset;
  document["best_items_per_second"] = mix.best_subset.empty() ? Json() : Json(mix.best_per_second);
  document["tried"] = Json::array();
  for (const auto& [description, results] : mix.tried) {
    Json rows = Json::array();
    for (const Result& result : results) rows.push_back(row_of(result));
    document["tried"].push_back({{"description", description}, {"results", rows}});
  }
  document["recipe"] = mix.recipe;
  return dump(document);
}

std::string to_csv(const records::Results& results) {
  Result full{.with_reference = records::Agreement{}, .with_first_model = records::Agreement{}};
  full.role = results.front().role;
  if (results.front().image) full.image = {records::TileOption{.work_factor = 1}};
  const Json columns = row_of(full).flatten();
  std::vector<std::string> cells;
  for (const auto& column : columns.items()) {
    std::ranges::replace(cells.emplace_back(column.key().substr(1)), '/', '_');
  }
  std::string text = fmt::format("{}\r\n", fmt::join(cells, ","));
  for (const Result& result : results) {
    const Json row = row_of(result).flatten();
    cells.clear();
    for (const auto& column : columns.items())
      cells.push_back(csv_cell(row.value(column.key(), Json())));
    text += fmt::format("{}\r\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace flatout::report
