#include "evidence/plan_file.h"

#include "core/error.h"
#include "core/units.h"
#include "evidence/json_text.h"

namespace flatout::evidence {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

int64_t json_count(const Json& value, std::string_view what) {
  if (value.is_number_integer() && value > 0 && value <= INT32_MAX) return value;
  throw Error("its {} is {}, not a whole number above zero", what, value.dump());
}

std::string text_in(const Json& object, const char* key) {
  if (object.at(key).is_string()) return object[key];
  throw Error("its {} is {}, not a text", key, object[key].dump());
}

records::Plan read_fields(const Json& document) {
  if (!document.is_object() || !document.contains("plan_format"))
    throw Error("is not a plan; 'flatout tune --plan FILE' saves one");
  if (json_count(document["plan_format"], "plan_format") > kFormat)
    throw Error("is from a later flatout than this one");
  const Json& machine = document.at("machine");
  records::Plan plan{.model = text_in(document.at("model"), "name"),
                     .model_digest = text_in(document.at("model"), "digest"),
                     .processor = text_in(machine, "processor"),
                     .cores = static_cast<int>(json_count(machine.at("cores"), "cores")),
                     .device = text_in(machine, "device"),
                     .settings = text_in(document, "settings"),
                     .batch = json_count(document.at("batch"), "batch"),
                     .shapes = document.value("shapes", std::vector<Dims>())};
  if (const Json tile = document.value("tile", Json()); !tile.is_null()) {
    plan.tile = {json_count(tile.at("height"), "tile's height"),
                 json_count(tile.at("width"), "tile's width")};
  }
  if (const Json limit = document.value("memory_mb", Json()); !limit.is_null())
    plan.memory_bytes = json_count(limit, "memory_mb") * kMegabyte;
  for (const Json& call : document.value("calls", Json::array())) {
    if (!call.at("ms").is_number() || call["ms"] <= 0)
      throw Error("one of its calls takes {} ms", call["ms"].dump());
    plan.call_seconds[json_count(call.at("batch"), "batch")] = call["ms"].get<double>() / 1e3;
  }
  if (const Json cliffs = document.value("cliffs", Json());
      !cliffs.is_null() && !cliffs.at("batches").empty()) {
    plan.cliffs = {cliffs.at("batches"), cliffs.value("divisor", 0),
                   cliffs.value("spares_multiples", false)};
    std::ranges::sort(plan.cliffs.sizes);
  }
  return plan;
}

}  // namespace

std::string plan_text(const records::Plan& plan) {
  Json calls = Json::array();
  for (const auto& [batch, seconds] : plan.call_seconds) {
    calls.push_back({{"batch", batch},
                     {"ms", 1e3 * seconds},
                     {"run_as", records::describe_calls(plan.calls_for(batch))}});
  }
  const records::Cliffs& cliffs = plan.cliffs;
  const Json document{
      {"plan_format", kFormat},
      {"model", {{"name", plan.model}, {"digest", plan.model_digest}}},
      {"machine", {{"processor", plan.processor}, {"cores", plan.cores}, {"device", plan.device}}},
      {"settings", plan.settings},
      {"batch", plan.batch},
      {"shapes", plan.shapes},
      {"tile",
       plan.tile ? Json{{"width", (*plan.tile)[kX]}, {"height", (*plan.tile)[kY]}} : Json()},
      {"memory_mb", plan.memory_bytes ? Json(ceil_div(*plan.memory_bytes, kMegabyte)) : Json()},
      {"calls", calls},
      {"cliffs", cliffs.sizes.empty() ? Json()
                                      : Json{{"batches", cliffs.sizes},
                                             {"divisor", cliffs.divisor},
                                             {"spares_multiples", cliffs.spares_multiples}}},
  };
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

records::Plan read_plan(const std::filesystem::path& path) {
  return read_json_file(path, 4 * kMegabyte, "a whole plan", read_fields);
}

}  // namespace flatout::evidence
