#include <nlohmann/json.hpp>

#include "evidence/readers.h"
#include "evidence/runs/shapes.h"
#include "evidence/text/command_line.h"

namespace flatout::evidence {
namespace {

using nlohmann::json;
using records::Run;

// Its log, its CSV report and its JSON report name the same few things.
struct AppNotes {
  Run run;
  std::string asked_device;
  std::string used_devices;
  std::optional<double> latency_seconds;
  std::optional<double> frames_per_second;
  records::Layers layers;
  bool has_begun = false;
  bool skips_layers = false;

  void take(std::string_view key, const std::string& value) {
    records::Result& result = run.result;
    key.remove_prefix(std::min(key.find_first_not_of('-'), key.size()));
    const auto is = [&](auto... keys) { return ((key == keys) || ...); };
    const double number = number_in(value).value_or(0);
    const auto positive = [&](double scale) {
      return number > 0 ? std::optional(number * scale) : std::nullopt;
    };
    const int count = number >= 1 && number < 1e9 ? static_cast<int>(number) : 0;
    if (is("m", "path_to_model") || (is("topology", "NETWORK_NAME") && result.model.empty()))
      result.model = value;
    if (is("d", "target_device", "target device")) asked_device = value;
    if (is("shape", "data_shape")) take_shape(value, run);
    if (is("b", "batch_size", "batch size") && count > 0) result.batch = count;
    if (is("nthreads", "number_threads", "INFERENCE_NUM_THREADS") && count > 0)
      result.placement.threads = count;
    if (is("nireq", "number of parallel infer requests") && count > 0) result.streams = count;
    if (is("latency (ms)", "latency_median", "latency")) latency_seconds = positive(1e-3);
    if (is("throughput")) frames_per_second = positive(1);
    if (is("first inference time (ms)", "first_inference_time"))
      result.first_call_seconds = positive(1e-3).value_or(0);
    if (is("compile model time (ms)", "load network time (ms)", "compile_model_time",
           "load_model_time", "load_network_time"))
      result.load_seconds = positive(1e-3).value_or(0);
    if (is("total number of iterations", "iterations_num")) result.calls = count;
  }

  void take_layer(std::string_view name, std::string_view status, std::string_view type,
                  std::string_view kernel, double seconds) {
    if (skips_layers || !contains(status, "EXECUTED") || name == "Total") return;
    layers.push_back({std::string(name), std::string(type), std::string(kernel)});
    layers.back().seconds = std::max(0.0, seconds);
  }

  void settle_device() {
    static const Pattern device_name(R"([A-Z]{3,}(?:\.\d+)?)");
    std::string devices;
    for (const Match& name : device_name.find_all(used_devices))
      devices += (devices.empty() ? "" : "+") + lower_case(name[0]);
    const std::string asked = lower_case(asked_device);
    if (devices.empty()) devices = asked;
    std::ranges::replace(devices, ',', '+');
    run.result.target = devices.empty() ? run.tool : run.tool + ":" + devices;
    const bool is_cpu = devices == "cpu" || devices.empty();
    records::Placement& placement = run.result.placement;
    if (!is_cpu)
      placement = {.kind = records::DeviceKind::kAccelerator, .precision = placement.precision};
    for (const char* device : {"gpu", "npu"}) {
      if (devices == "cpu" && contains(asked, device)) run.missed_device = device;
    }
  }

  void finish(records::Evidence& evidence) {
    run.tool = "benchmark_app";
    settle_device();
    run.set_figures(latency_seconds, frames_per_second);
    run.is_report = !layers.empty() && !run.result.is_measured();
    if (run.result.is_measured()) run.result.error.clear();
    if (!layers.empty()) {
      records::Profile& profile = run.result.profile.emplace(std::move(layers));
      for (const records::Layer& layer : profile.layers) profile.call_seconds += layer.seconds;
    }
    if (has_begun || run.result.is_measured() || run.is_report) evidence.runs.push_back(run);
    *this = {};
  }
};

void take_command(std::string_view arguments, AppNotes& notes) {
  const CommandLine command(arguments);
  notes.asked_device = "CPU";
  for (const char* key : {"m", "path_to_model", "d", "target_device", "shape", "data_shape", "b",
                          "batch_size", "nthreads", "nireq"}) {
    if (const auto value = command({key})) notes.take(key, *value);
  }
}

std::vector<LineRule> setting_rules(AppNotes& notes, records::Evidence& evidence) {
  records::Result& result = notes.run.result;
  return {
      {R"(benchmark_app(?:\.py|\.exe)?"?( +-.*))",
       [&](const Match& m) {
         notes.finish(evidence);
         take_command(m[1], notes);
       }},
      {R"(\[Step 1/\d+\]|^Command line parameters)",
       [&](const Match&) {
         if (notes.has_begun || notes.frames_per_second) notes.finish(evidence);
         notes.has_begun = true;
       }},
      {R"(\[ ERROR \] +(\S.*))",
       [&](const Match& m) {
         if (result.error.empty()) result.error = m[1];
       }},
      {R"((?:Model|Network) batch size(?: was changed to)?: (\d+))",
       [&](const Match& m) {
         // It prints 1 for a shape whose batch it doesn't know.
         if (m.count(1) > 1) result.batch = m.count(1);
       }},
      {R"(\]\s+(NETWORK_NAME|INFERENCE_NUM_THREADS)\s*[:,] *(.+))",
       [&](const Match& m) { notes.take(m[1], m.text(2)); }},
      {R"(INFERENCE_PRECISION_HINT: \W*(?:Type: ')?(b?)f(?:loat)?(16|32))",
       [&](const Match& m) {
         result.placement.precision = (m[1].empty() ? "fp" : "bf") + m.text(2);
       }},
      {R"((?:Execution Devices|EXECUTION_DEVICES): ?(.*))",
       [&](const Match& m) { notes.used_devices = m[1]; }},
      {R"(^\s*(?:\[ INFO \])?\s+([A-Z]{3,6}(?:\.\d)?)\s*$)",
       [&](const Match& m) {
         if (notes.has_begun && notes.asked_device.empty()) notes.asked_device = m[1];
       }},
      {R"(\(node: .*\) : \w+ / \S+ / (\[[\d,]+\]))",
       [&](const Match& m) {
         // The first is an input's, and tells models of the same name apart.
         Run shaped;
         take_shape(m[1], shaped);
         if (result.shapes.empty()) result.shapes = shaped.result.shapes;
       }},
      {R"((\d+) inference requests)", [&](const Match& m) { notes.take("nireq", m.text(1)); }},
  };
}

std::vector<LineRule> figure_rules(AppNotes& notes, records::Evidence& evidence) {
  records::Result& result = notes.run.result;
  return {
      {R"((?:Compile model|Load network|Import model) took {n} (ms))",
       [&](const Match& m) { result.load_seconds = m.seconds(1).value_or(0); }},
      {R"(First inference took {n} (ms))",
       [&](const Match& m) { result.first_call_seconds = m.seconds(1).value_or(0); }},
      {R"(Count:\s+(\d+) iterations)",
       [&](const Match& m) {
         if (notes.frames_per_second) notes.finish(evidence);
         result.calls = m.count(1);
       }},
      {R"((Latency|Median|Average|AVG):\s+{n} ([mu]s))",
       [&](const Match& m) {
         if (notes.frames_per_second) notes.finish(evidence);
         if (!notes.latency_seconds) notes.latency_seconds = m.seconds(2);
       }},
      {R"(Throughput:\s+{n} FPS)",
       [&](const Match& m) {
         if (notes.frames_per_second) notes.finish(evidence);
         notes.frames_per_second = m.positive(1);
       }},
      // Each request repeats the layers.
      {R"(Performance counts for|^layerName;)",
       [&](const Match&) { notes.skips_layers = !notes.layers.empty(); }},
      {R"(^(.*?)\s*(\S*EXECUTED)\s*layerType: (\S*)\s*execType: (\S*)\s*realTime ?\(ms\): {n})",
       [&](const Match& m) {
         notes.take_layer(m[1], m[2], m[3], m[4], m.positive(5, 1e-3).value_or(0));
       }},
      {R"(^(.*?)\s*(\S*EXECUTED)\s*layerType: (\S*)\s*realTime: {n}.*execType: (\S*))",
       [&](const Match& m) {
         notes.take_layer(m[1], m[2], m[3], m[5], m.positive(4, 1e-6).value_or(0));
       }},
      {R"(^(.*);(\S*EXECUTED);([^;]*);([^;]*);{n};)",
       [&](const Match& m) {
         notes.take_layer(m[1], m[2], m[3], m[4], m.positive(5, 1e-3).value_or(0));
       }},
      {R"(^([\w ()-]+);([^;]*);?$)",
       [&](const Match& m) {
         if (notes.has_begun) notes.take(m[1], m.text(2));
       }},
  };
}

std::string plain(const json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

bool read_benchmark_app_log(const Lines& lines, records::Evidence& evidence) {
  static const Pattern sign(
      R"(\[Step \d+/1\d\]|Throughput:\s+[\d.]+ FPS|^Execution results|^layerName;|layerType: )");
  if (!any_line_has(lines, sign)) return false;
  const size_t had = evidence.runs.size();
  AppNotes notes;
  std::vector<LineRule> rules = setting_rules(notes, evidence);
  std::ranges::move(figure_rules(notes, evidence), std::back_inserter(rules));
  apply_rules(lines, rules);
  notes.finish(evidence);
  return evidence.runs.size() > had;
}

bool read_benchmark_app_json(const json& document, records::Evidence& evidence) {
  if (!document.is_object()) return false;
  AppNotes notes;
  for (const char* section : {"cmd_options", "configuration_setup", "execution_results"}) {
    const json entries = document.value(section, json::object());
    for (const auto& entry : entries.items()) notes.take(entry.key(), plain(entry.value()));
    notes.has_begun |= document.contains(section);
  }
  json counters = document.value("avg_performance", document.value("detailed_performance", json()));
  if (counters.is_array() && !counters.empty()) counters = json(counters.front());
  for (const json& node : counters.contains("nodes") ? counters["nodes"] : json::array()) {
    notes.take_layer(node.value("name", ""), node.value("status", ""), node.value("node_type", ""),
                     node.value("exec_type", ""),
                     1e-3 * number_in(plain(node.at("real_time"))).value_or(0));
  }
  notes.finish(evidence);
  return !evidence.runs.empty();
}

}  // namespace flatout::evidence
