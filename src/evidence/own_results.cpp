#include "evidence/own_results.h"

#include <cmath>

#include "evidence/json_text.h"
#include "evidence/readers.h"

namespace flatout::evidence {
namespace {

using nlohmann::json;

constexpr int kNewestFormat = 1;
constexpr int64_t kMostResultsBytes = 256 * kMegabyte;

// JSON has no infinity, and holds null for it.
double number(const json& object, const char* key, double otherwise = 0) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<double>() : otherwise;
}

records::Result read_result(const json& row) {
  records::Result result{.model = row.value("model", ""),
                         .target = row.at("target"),
                         .settings = row.at("settings"),
                         .batch = row.at("batch"),
                         .shapes = row.at("shapes")};
  const double rate = number(row, "items_per_second");
  if (rate <= 0) {
    result.error = "failed";
    return result;
  }
  const json interval = row.value("items_per_second_interval", json::object());
  result.items_per_second = {rate, number(interval, "low", rate),
                             number(interval, "high", INFINITY)};
  result.calls = number(row, "calls", 1);
  result.streams = row.value("streams", 1);
  result.placement.threads = static_cast<int>(number(row, "threads"));
  if (!row.at("rank").is_null()) result.rank = row["rank"];
  if (const double p50 = number(row.at("latency_ms"), "p50"); p50 > 0)
    result.p50_seconds = p50 / 1e3;
  for (const json& block : row.value("blocks", json::array())) {
    result.blocks.push_back({.round = block.at("round"),
                             .seconds = block.at("seconds"),
                             .items = block.at("items"),
                             .median_seconds = block.at("p50_ms").get<double>() / 1e3});
  }
  return result;
}

records::BenchRecord read_record(const json& document) {
  if (document.at("format") > kNewestFormat) throw Error("is from a later flatout than this one");
  records::BenchRecord record;
  const auto* kind =
      std::ranges::find(records::Load::kNames, document.at("load").get<std::string>());
  if (kind == records::Load::kNames.end())
    throw Error("has a load that this flatout does not know");
  record.load = {static_cast<records::Load::Kind>(kind - records::Load::kNames.begin()),
                 number(document, "rate")};
  const json& machine = document.at("machine");
  record.conditions.processor = machine.value("processor", "");
  record.conditions.cores = machine.value("cores", 0);
  record.conditions.foreign_cores = number(machine, "foreign_cores");
  record.conditions.stolen_cores = number(machine, "stolen_cores");
  record.conditions.yardstick_flops_per_second.value = 1e9 * number(machine, "yardstick_gflops");
  for (const json& row : document.at("results")) record.results.push_back(read_result(row));
  return record;
}

std::string text(const json& object, const char* key) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<std::string>() : "";
}

records::Run read_run(const json& row) {
  records::Run run{.result = read_result(row), .tool = "flatout"};
  records::Result& result = run.result;
  if (result.batch < 1 || result.batch > INT32_MAX || result.streams < 1)
    throw Error("has a row without a batch");
  if (!result.error.empty()) result.error = text(row, "error");
  result.blocks.clear();
  result.load_seconds = number(row, "load_ms") / 1e3;
  result.compile_seconds = number(row, "compile_ms") / 1e3;
  result.first_call_seconds = number(row, "first_call_ms") / 1e3;
  records::Placement& placement = result.placement;
  placement.device = text(row, "device");
  placement.precision = text(row, "precision");
  placement.engine_version = text(row, "engine_version");
  if (text(row, "device_kind") == "accelerator") placement.kind = records::DeviceKind::kAccelerator;
  if (text(row, "device_kind") == "software") placement.kind = records::DeviceKind::kSoftware;
  result.target = result.name();
  for (const std::string& option : split(result.settings, ',')) {
    if (contains(option, "=") && !option.starts_with("threads=") && !option.starts_with("streams="))
      run.options += (run.options.empty() ? "" : ",") + option;
  }
  return run;
}

records::Finding read_finding(const json& stored) {
  records::Finding finding{stored.at("id"), stored.at("summary"), {}, stored.at("advice")};
  for (const auto& entry : stored.at("evidence").items()) {
    if (entry.value().is_array()) {
      finding.evidence.emplace_back(entry.key(), entry.value().get<std::vector<double>>());
    } else if (entry.value().is_number()) {
      finding.evidence.emplace_back(entry.key(), entry.value().get<double>());
    }
  }
  finding.subject = text(stored, "subject");
  return finding;
}

}  // namespace

bool read_own_json(const json& document, records::Evidence& evidence) {
  if (!document.contains("format") || !document.contains("findings")) return false;
  if (document["format"] > kNewestFormat) throw Error("is from a later flatout than this one");

  for (const json& stored : document["findings"]) evidence.findings.push_back(read_finding(stored));
  for (const json& row : document.contains("machine") ? document.at("results") : json::array())
    evidence.runs.push_back(read_run(row));
  return true;
}

records::BenchRecord read_own_results(const std::filesystem::path& path) {
  return read_json_file(path, kMostResultsBytes, "what 'flatout bench --json' prints", read_record);
}

}  // namespace flatout::evidence
