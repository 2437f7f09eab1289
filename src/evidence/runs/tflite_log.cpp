#include "evidence/readers.h"
#include "evidence/runs/shapes.h"
#include "evidence/text/command_line.h"

namespace flatout::evidence {
namespace {

using records::Run;

// A delegate's device, by any of the names that logs give it. Empty for those on the CPU.
std::string device_of(std::string_view delegate) {
  const std::string name = lower_case(delegate);
  if (contains(name, "xnn") || contains(name, "flex")) return "";
  for (const char* device : {"gpu", "nnapi", "hexagon", "coreml"}) {
    if (contains(name, device)) return device;
  }
  return "external";
}

struct TfliteNotes {
  Run run;
  std::string device;
  bool is_unused = false;
  bool has_begun = false;
  bool is_loaded = false;
  std::optional<double> call_seconds;
  std::optional<double> mean_seconds;  // From the last line of statistics.
  std::optional<double> median_seconds;
  bool reads_layers = false;
  bool are_layers_next = false;
  records::Layers layers;

  void take_command(std::string_view tool, const CommandLine& command) {
    const bool labels = tool == "label_image";
    run.tool = tool;
    run.result.model = command({"graph", "tflite_model", "model_file", "m"}).value_or("");
    run.result.placement.threads = command.count({"num_threads", "threads", "t"});
    if (labels && run.result.placement.threads == 0) run.result.placement.threads = 4;
    take_shape(command({"input_layer_shape"}).value_or(""), run);
    if (command.is_on({"use_gpu", "gl_backend", "g"})) device = "gpu";
    if (command.is_on({"use_nnapi", "accelerated", "a"})) device = "nnapi";
    if (command.is_on({"use_hexagon", "hexagon_delegate", "j"})) device = "hexagon";
    if (command.is_on({"external_delegate_path", "e"})) device = "external";
    if (command({"use_xnnpack"}) && !command.is_on({"use_xnnpack"})) run.options = "no XNNPACK";
  }

  // Whether `delegate` is an accelerator.
  bool use(std::string_view delegate) {
    const std::string named = device_of(delegate);
    if (!named.empty()) device = named;
    return !named.empty();
  }

  void set_profile() {
    records::Profile& profile = run.result.profile.emplace(std::move(layers));
    records::Placement listed;
    for (records::Layer& layer : profile.layers) {
      const bool is_delegated =
          contains(lower_case(layer.op), "delegate") && !device_of(layer.op).empty();
      layer.device = is_delegated ? device : "CPU";
      profile.call_seconds += layer.seconds;
      listed.accelerator_parts += is_delegated ? 1 : 0;
      if (!is_delegated) listed.fallback_names.push_back(layer.op);
    }
    if (device.empty() || listed.accelerator_parts == 0) return;
    records::Placement& placement = run.result.placement;
    placement.accelerator_parts = listed.accelerator_parts;
    placement.fallback_names = listed.fallback_names;
    placement.fallback_layers =
        std::max(placement.fallback_layers, static_cast<int>(listed.fallback_names.size()));
    run.has_placement = true;
  }

  void finish(records::Evidence& evidence) {
    if (run.tool.empty()) run.tool = "benchmark_model";
    records::Placement& placement = run.result.placement;
    if (is_unused && !device.empty()) {
      run.missed_device = std::exchange(device, "");
      placement = {.threads = placement.threads};
    }
    run.result.target = run.tool + ":" + (device.empty() ? "cpu" : device);
    if (!device.empty()) placement.kind = records::DeviceKind::kAccelerator;
    if (!layers.empty()) set_profile();
    if (median_seconds || !call_seconds)
      call_seconds = median_seconds ? median_seconds : mean_seconds;
    run.set_figures(call_seconds, std::nullopt);
    if (call_seconds) run.result.error.clear();
    if (call_seconds || has_begun || is_loaded) evidence.runs.push_back(run);
    *this = {};
  }
};

std::vector<LineRule> setting_rules(TfliteNotes& notes, records::Evidence& evidence) {
  records::Result& result = notes.run.result;
  const auto begin_if = [&](bool is_repeat) {
    if (is_repeat || notes.call_seconds) notes.finish(evidence);
  };
  return {
      {R"((?:(\w+_INFERENCE=\d) .*)?(?:^|[\s/_$#>])(label_image|benchmark_model)(?:\.py|\.exe|_plus_flex)?( +-.*|\s*$))",
       [&](const Match& m) {
         notes.finish(evidence);
         notes.take_command(m[2], CommandLine(m[3]));
         // NXP's delegate is told to use the GPU or the NPU by a variable.
         if (!m[1].empty()) notes.run.options = m[1];
       }},
      {R"(STARTING!)",
       [&, begin_if](const Match&) {
         begin_if(notes.has_begun);
         notes.has_begun = true;
       }},
      {R"(Loaded model (.+))",
       [&, begin_if](const Match& m) {
         begin_if(notes.is_loaded);
         notes.is_loaded = true;
         result.model = trimmed(m[1]);
       }},
      {R"(Graph: \[(.+)\])",
       [&, begin_if](const Match& m) {
         begin_if(false);
         result.model = m[1];
       }},
      {R"((?:Num threads|#threads used for CPU inference): \[(\d+)\])",
       [&, begin_if](const Match& m) {
         begin_if(false);
         result.placement.threads = m.count(1);
       }},
      {R"(Input shapes: \[([\d,]+))",
       [&, begin_if](const Match& m) {
         begin_if(false);
         take_shape(m[1], notes.run);
       }},
      {R"((?i)Use (gpu|nnapi|hexagon) ?: \[1\]|(External) delegate path ?: \[[^\]]|Loading (external) delegate)",
       [&, begin_if](const Match& m) {
         begin_if(false);
         notes.use(m.text(1) + m.text(2) + m.text(3));
       }},
      {R"(Unsupported evis version)",
       [&](const Match&) {
         notes.run.driver_warning =
             "'Unsupported evis version' means that this GPU lacks the vector instructions that "
             "its driver's fast kernels use";
       }},
  };
}

std::vector<LineRule> delegate_rules(TfliteNotes& notes) {
  records::Placement& placement = notes.run.result.placement;
  return {
      {R"((?:Though|Failed to apply) (\w+) delegate|(\w+) acceleration is unsupported)",
       [&](const Match& m) { notes.is_unused |= notes.use(m.text(1) + m.text(2)); }},
      {R"([Aa]pplied (\w+) delegate(?:, and the model graph will be (\w+) executed by the delegate(?: w/ (\d+))?)?)",
       [&](const Match& m) {
         if (!notes.use(m[1]) || m[2].empty()) return;
         notes.run.is_partly_delegated = m[2] == "partially";
         notes.run.has_placement = m[2] == "completely";
         placement.accelerator_parts = std::max(1, m.count(3));
       }},
      {R"(Replacing (\d+) out of (\d+) node\(s\) with delegate \((.+)\) node)",
       [&](const Match& m) {
         if (!notes.use(m[3]) || notes.run.has_placement) return;
         placement.fallback_layers = std::max(0, m.count(2) - m.count(1));
         notes.run.has_placement = true;
       }},
      {R"((\d+) operations will run on the GPU, and the remaining (\d+))",
       [&](const Match& m) {
         notes.use("gpu");
         notes.is_unused |= m.count(1) == 0;
         placement.fallback_layers = m.count(2);
       }},
      {R"(Fallback unsupported (op \d+) to TfLite)",
       [&](const Match& m) {
         placement.fallback_names.push_back(m.text(1));
         ++placement.fallback_layers;
       }},
      {R"(No operations will run on the GPU)",
       [&](const Match&) { notes.is_unused = notes.use("gpu"); }},
      {R"(^(?:INFO: |ERROR: )?((?:CUSTOM \w+)|[A-Z][A-Z0-9_]+): .*(?:[Nn]ot supported|[Uu]nsupported|version supported)|^(CUSTOM \w+):)",
       [&](const Match& m) {
         const std::string name = m.text(1) + m.text(2);
         if (name != "ERROR" && name != "INFO" && name != "WARNING")
           placement.fallback_names.push_back(name);
       }},
  };
}

std::vector<LineRule> figure_rules(TfliteNotes& notes, records::Evidence& evidence) {
  records::Result& result = notes.run.result;
  return {
      {R"(Inference timings in us: Init: {n}, First inference: {n},.* Inference \(avg\): {n})",
       [&](const Match& m) {
         if (notes.call_seconds) notes.finish(evidence);
         result.load_seconds = m.positive(1, 1e-6).value_or(0);
         result.first_call_seconds = m.positive(2, 1e-6).value_or(0);
         notes.call_seconds = m.positive(3, 1e-6);
       }},
      {R"(Average inference timings in us: Warmup: {n}, Init: {n}, (?:no stats|Inference): {n})",
       [&](const Match& m) {
         if (notes.call_seconds) notes.finish(evidence);
         result.load_seconds = m.positive(2, 1e-6).value_or(0);
         notes.call_seconds = m.positive(3, 1e-6);
       }},
      {R"(count=(\d+) first=.* avg={n}(?:.* median={n})?)",
       [&](const Match& m) {
         if (notes.call_seconds) notes.finish(evidence);
         result.calls = m.count(1);
         notes.mean_seconds = m.positive(2, 1e-6);
         notes.median_seconds = m.positive(3, 1e-6);
       }},
      {R"(Warm-up time: {n} ?(ms))",
       [&](const Match& m) { result.first_call_seconds = m.seconds(1).value_or(0); }},
      {R"((?:average time|^Inference time|^time): ?{n} ?(ms))",
       [&](const Match& m) {
         if (notes.call_seconds) notes.finish(evidence);
         notes.run.tool = "label_image";
         notes.call_seconds = m.seconds(1);
       }},
      {R"(^\s*(?:INFO: )?(\d+\.\d+): (\S.*))",
       [&](const Match& m) {
         if (!notes.run.top_class && m.positive(1) && !notes.run.tool.starts_with("benchmark"))
           notes.run.top_class = {*m.positive(1), std::string(trimmed(m[2]))};
       }},
      {R"(Operator-wise Profiling Info)", [&](const Match&) { notes.are_layers_next = true; }},
      {R"(=====+ (.+?) =====)",
       [&](const Match& m) {
         notes.reads_layers =
             m[1] == "Run Order" && (notes.are_layers_next || notes.layers.empty());
         if (notes.reads_layers) notes.layers.clear();
         notes.are_layers_next = false;
       }},
      {R"(^\s*([A-Za-z].*?)(?:\s+[\d.]+){1,2}\s+{n}\s+[\d.]+%\s+[\d.]+%\s+[\d.]+\s+\d+\s+(.*))",
       [&](const Match& m) {
         if (!notes.reads_layers) return;
         notes.layers.push_back({m.text(3), m.text(1), m.text(1)});
         notes.layers.back().seconds = m.positive(2, 1e-3).value_or(0);
       }},
      {R"(Benchmarking failed|Failed to (?:allocate|invoke|load|mmap).*|Segmentation fault|Aborted)",
       [&](const Match& m) {
         if (result.error.empty()) result.error = m[0];
       }},
  };
}

}  // namespace

bool read_tflite_log(const Lines& lines, records::Evidence& evidence) {
  static const Pattern sign(
      R"([Ii]nference timings in us|count=\d+ first=|average time: ?[\d.]+ ?ms|STARTING!|Loaded model .*\.tflite|label_image)");
  if (!any_line_has(lines, sign)) return false;
  const size_t had = evidence.runs.size();
  TfliteNotes notes;
  std::vector<LineRule> rules = setting_rules(notes, evidence);
  for (const auto& more : {delegate_rules(notes), figure_rules(notes, evidence)})
    rules.insert(rules.end(), more.begin(), more.end());
  apply_rules(lines, rules);
  notes.finish(evidence);
  return evidence.runs.size() > had;
}

}  // namespace flatout::evidence
