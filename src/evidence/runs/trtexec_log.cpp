#include <chrono>
#include <cmath>

#include "evidence/readers.h"
#include "evidence/runs/shapes.h"
#include "evidence/runs/trtexec.h"
#include "evidence/text/command_line.h"

namespace flatout::evidence {
namespace {

using records::Run;

// What one run's lines said.
struct TrtexecNotes {
  Run run;
  std::string command;
  std::string version;
  std::optional<int> dla_core;
  bool allows_fallback = false;
  bool has_options = false;
  bool counts_items = false;  // With an implicit batch, its "queries" are items.
  std::string error;

  std::string list;  // The device, or the statistic, that the lines below a heading are of.
  bool has_dla_heading = false;
  int dla_parts = 0;
  std::vector<std::string> gpu_layers;
  std::vector<std::string> warned_layers;
  records::Layers profile;
  int profiled_calls = 0;

  std::optional<double> latency_seconds;
  std::vector<double> host_history;
  std::optional<double> throughput;
  std::optional<double> wall_seconds;
  std::optional<int64_t> end_ms;

  bool has_figures() const { return latency_seconds || throughput || run.compute_seconds; }
  bool has_output() const {
    return has_figures() || !run.compute_history.empty() || has_dla_heading || !profile.empty() ||
           !warned_layers.empty();
  }
};

std::optional<int64_t> time_stamp_of(std::string_view line) {
  static const Pattern stamp(R"(\[(\d\d)/(\d\d)/(\d{4})-(\d\d):(\d\d):(\d\d)\])");
  const auto match = stamp.find(line);
  if (!match) return std::nullopt;
  using namespace std::chrono;
  const auto moment = sys_days(year(match->count(3)) / month(match->count(1)) / 1) +
                      days(match->count(2)) + hours(match->count(4)) + minutes(match->count(5)) +
                      seconds(match->count(6));
  return duration_cast<milliseconds>(moment.time_since_epoch()).count();
}

// "v8502" is 8.5.2, and "v100300" 10.3.0.
std::string dotted(const std::string& version) {
  if (contains(version, ".") || version.size() < 4 || version.size() > 6) return version;
  const int number = std::stoi(version);
  const int unit = version.size() == 4 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", number / unit, number % unit / 100, number % 100);
}

void take_command(TrtexecNotes& notes) {
  const CommandLine command(notes.command);
  Run& run = notes.run;
  records::Result& result = run.result;
  result.model = command({"onnx", "loadEngine", "deploy", "uff", "model"}).value_or(result.model);
  notes.dla_core = command({"useDLACore"}).value_or("-1") == "-1"
                       ? std::nullopt
                       : std::optional(command.count({"useDLACore"}));
  notes.allows_fallback = command.is_on({"allowGPUFallback"});
  take_shape(command({"shapes", "optShapes"}).value_or(""), run);
  if (const int batch = command.count({"batch"}); batch > 0) {
    result.batch = batch;
    notes.counts_items = true;
    // An ONNX model has its own batch, but the throughput is multiplied by this one all the same.
    if (command({"onnx"})) {
      if (notes.throughput) *notes.throughput /= batch;
      result.batch = result.shapes.empty() ? 1 : result.shapes.front().front();
      notes.counts_items = false;
    }
  }
  result.streams = std::max(1, command.count({"infStreams", "streams"}));
  if (command.is_on({"fp16"})) result.placement.precision = "fp16";
  if (command.is_on({"int8", "best"})) result.placement.precision = "int8";
  // Version 11 turned these two defaults round.
  const bool is_late = number_in(notes.version.substr(0, notes.version.find('.'))) >= 11;
  if (!notes.has_options) {
    run.uses_cuda_graph =
        is_late ? !command.is_on({"noCudaGraph"}) : command.is_on({"useCudaGraph"});
    if (is_late ? !command.is_on({"includeDataTransfers"}) : command.is_on({"noDataTransfers"}))
      run.options = "no copies";
  }
  for (const char* flag : {"exportTimes", "exportProfile", "exportLayerInfo"}) {
    if (const auto path = command({flag}))
      run.exports.push_back(path->substr(path->find_last_of("/\\") + 1));
  }
}

void settle_device(TrtexecNotes& notes, records::Evidence& evidence) {
  Run& run = notes.run;
  records::Placement& placement = run.result.placement;
  const bool is_known = notes.has_options || !notes.command.empty() || notes.has_dla_heading;
  const bool is_on_dla =
      notes.has_dla_heading ? notes.dla_parts > 0 : notes.dla_core || !notes.warned_layers.empty();
  const std::string dla = notes.dla_core ? fmt::format("dla{}", *notes.dla_core) : "dla";
  run.result.target = is_on_dla ? "trtexec:" + dla : "trtexec:gpu";
  if (!is_known && !is_on_dla) run.result.target = "trtexec";
  if (notes.dla_core && !is_on_dla) run.missed_device = dla;
  run.could_pass_for_dla = is_known && !notes.dla_core && !is_on_dla && notes.allows_fallback;
  run.has_placement = notes.has_dla_heading;
  if (is_on_dla) {
    placement.accelerator_parts = notes.dla_parts;
    placement.fallback_names = notes.has_dla_heading ? notes.gpu_layers : notes.warned_layers;
    placement.fallback_layers = static_cast<int>(placement.fallback_names.size());
  } else if (notes.has_dla_heading && !notes.dla_core) {
    evidence.notes.emplace_back(
        "nothing is listed under 'Layers Running on DLA': the run used the GPU alone");
  }
}

void settle_figures(TrtexecNotes& notes) {
  Run& run = notes.run;
  if (!run.compute_seconds && !run.compute_history.empty())
    run.compute_seconds = median_of(run.compute_history);
  if (!notes.host_history.empty()) notes.latency_seconds = median_of(notes.host_history);
  const auto batch = static_cast<double>(run.result.batch);
  std::optional<double> rate = notes.throughput;
  if (rate && !notes.counts_items) {
    run.queries_per_second = rate;
    *rate *= batch;
  }
  run.set_figures(notes.latency_seconds ? notes.latency_seconds : run.compute_seconds, rate);
  if (notes.end_ms && notes.has_figures()) {
    const double seconds = std::min(notes.wall_seconds.value_or(3), 1e6);
    run.timed_during = Range{*notes.end_ms - std::llround(1e3 * seconds), *notes.end_ms};
  }
  if (!notes.has_figures()) run.result.error = notes.error;
}

class LogReader {
 public:
  explicit LogReader(records::Evidence& evidence) : evidence_(evidence) {}

  void read(const Lines& lines) {
    std::vector<LineRule> rules = run_rules();
    for (const auto& more : {option_rules(), figure_rules(), layer_rules()})
      rules.insert(rules.end(), more.begin(), more.end());
    apply_rules(lines, rules);
    finish();
  }

 private:
  void finish() {
    TrtexecNotes notes = std::exchange(notes_, {});
    if (!notes.has_output() && !notes.has_options && notes.error.empty()) return;
    Run& run = notes.run;
    run.tool = "trtexec";
    run.result.placement.kind = records::DeviceKind::kAccelerator;
    run.result.placement.engine_version = notes.version;
    if (!notes.command.empty()) take_command(notes);
    if (run.uses_cuda_graph) run.options += run.options.empty() ? "CUDA graph" : ", CUDA graph";
    settle_device(notes, evidence_);
    settle_figures(notes);
    if (!notes.profile.empty())
      set_trtexec_profile(run, std::move(notes.profile), notes.profiled_calls);
    evidence_.runs.push_back(std::move(run));
  }

  // An excerpt has only the repeat of a heading to tell its runs apart.
  void finish_if(bool is_repeat) {
    if (is_repeat) finish();
  }

  // Runs that share a terminal mix their lines. The closing line follows its own figures.
  std::vector<LineRule> run_rules() {
    return {
        {R"(&&&& (RUNNING|PASSED|FAILED) TensorRT\.\S+ (?:\[TensorRT v(\d+)\] )?(?:\[\w+\] )?# \S+(.*))",
         [this](const Match& m) {
           finish_if(m[1] == "RUNNING" && (notes_.has_output() || notes_.has_options));
           if (!m[2].empty()) notes_.version = dotted(m.text(2));
           notes_.command = m.text(3) + " ";
           if (m[1] == "FAILED" && notes_.error.empty()) notes_.error = "it failed";
           finish_if(m[1] != "RUNNING");
         }},
        {R"(trtexec(?:\.exe)?"?( +--.*))",
         [this](const Match& m) {
           finish();
           notes_.command = m.text(1);
         }},
        {R"(=== Model Options)", [this](const Match&) { finish_if(notes_.has_output()); }},
        {R"(\[E\] (.+)|(Segmentation fault|Aborted|Killed))",
         [this](const Match& m) {
           if (notes_.error.empty() && (notes_.has_options || !notes_.command.empty()))
             notes_.error = m.text(1) + m.text(2);
         }},
        {R"(TensorRT version: ([\d.]+))",
         [this](const Match& m) { notes_.version = dotted(m.text(1)); }},
    };
  }

  std::vector<LineRule> option_rules() {
    Run& run = notes_.run;
    return {
        {R"(\] (?:Model|Load engine): (\S.*))",
         [&](const Match& m) { run.result.model = trimmed(m[1]); }},
        {R"(\] Precision: (\S+))",
         [&](const Match& m) {
           run.result.placement.precision = lower_case(m[1].substr(m[1].rfind('+') + 1));
         }},
        {R"(\] DLACore: *(\d*))",
         [this](const Match& m) {
           if (!m[1].empty()) notes_.dla_core = m.count(1);
         }},
        {R"(\] Batch: (\d+))",
         [&](const Match& m) {
           run.result.batch = std::max(1, m.count(1));
           notes_.counts_items = m.count(1) > 0;
         }},
        {R"(Input inference shape(?: ?for \S+)? ?: .*(=.*)|[Ii]nput binding for .* with dimensions (\S+))",
         [&](const Match& m) {
           if (run.result.shapes.empty() && !notes_.counts_items)
             take_shape(m[1].empty() ? m[2] : m[1], run);
         }},
        {R"(\] (?:Inference )?Streams: (\d+))",
         [&](const Match& m) { run.result.streams = std::max(1, m.count(1)); }},
        {R"(\] Data transfers: Disabled)", [&](const Match&) { run.options = "no copies"; }},
        {R"(\] CUDA Graph: (\w+))",
         [&](const Match& m) {
           run.uses_cuda_graph = m[1] == "Enabled";
           notes_.has_options = true;
         }},
        {R"(\] Selected Device: (.+))",
         [&](const Match& m) { run.result.placement.device = m[1]; }},
    };
  }

  void take_statistic(std::string_view name, std::optional<double> seconds) {
    Run& run = notes_.run;
    if (name == "Latency" || name == "Host Latency") {
      notes_.latency_seconds = seconds;
    } else if (name.starts_with("GPU Compute")) {
      run.compute_seconds = seconds;
    } else if (name == "Enqueue Time") {
      run.enqueue_seconds = seconds;
    } else if (name == "H2D Latency") {
      run.result.copies.in_seconds = seconds;
    } else if (name == "D2H Latency") {
      run.result.copies.out_seconds = seconds;
    }
  }

  std::vector<LineRule> figure_rules() {
    Run& run = notes_.run;
    return {
        {R"(^(.*)([Tt])hroughput: {n} qps)",
         [this](const Match& m) {
           finish_if(m[2] == "T" ? notes_.has_figures() : notes_.throughput.has_value());
           notes_.throughput = m.positive(3);
           notes_.end_ms = time_stamp_of(m[1]);
         }},
        {R"((?:^|\])\s*([\w -]+): min = .* median = {n} (ms))",
         [this](const Match& m) { take_statistic(m[1], m.seconds(2)); }},
        // Up to version 7, a heading and a line for each statistic.
        {R"((?:^|\])\s*(Host [Ll]atency|Enqueue Time|GPU Compute)\s*$)",
         [&](const Match& m) {
           finish_if(run.compute_seconds.has_value());
           notes_.list = m[1].starts_with("Host") ? "Latency" : m.text(1);
         }},
        {R"((?:^|\])\s*(?:mean|median): {n} ?(ms))",
         [this](const Match& m) { take_statistic(notes_.list, m.seconds(1)); }},
        {R"((?:Total Host Walltime|walltime): {n} (s))",
         [this](const Match& m) { notes_.wall_seconds = m.seconds(1); }},
        {R"(Timing trace has (\d+) queries over {n} (s))",
         [&](const Match& m) {
           finish_if(notes_.has_figures());
           run.result.calls = m.count(1);
           notes_.wall_seconds = m.seconds(2);
         }},
        {R"(Average on \d+ runs - GPU latency: {n} (ms))",
         [&](const Match& m) {
           if (const auto seconds = m.seconds(1)) run.compute_history.push_back(*seconds);
         }},
        // Up to version 6.
        {R"(Average over \d+ runs is {n} (ms)(?: \(host walltime is {n} (ms))?)",
         [&](const Match& m) {
           if (const auto seconds = m.seconds(1)) run.compute_history.push_back(*seconds);
           if (const auto seconds = m.seconds(3)) notes_.host_history.push_back(*seconds);
         }},
    };
  }

  // Up to version 7, one line lists all of a device's layers.
  void take_layer_list(std::string_view names) {
    static const Pattern part(R"(\{[^}]*\})");
    if (notes_.list == "DLA") notes_.dla_parts += static_cast<int>(part.find_all(names).size());
    for (const std::string& name : split(notes_.list == "GPU" ? names : "", ',')) {
      if (!name.empty()) notes_.gpu_layers.push_back(name);
    }
    notes_.list.clear();
  }

  void take_profile_row(std::string_view name, std::optional<double> total_seconds) {
    if (notes_.profiled_calls == 0 || trimmed(name) == "Total") return;
    // The total has more digits than the average.
    notes_.profile.push_back(
        trtexec_layer(trimmed(name), total_seconds.value_or(0) / notes_.profiled_calls));
  }

  std::vector<LineRule> layer_rules() {
    return {
        {R"(Layers [Rr]unning on (DLA|GPU))",
         [this](const Match& m) {
           finish_if(m[1] == "DLA" && notes_.has_figures());
           // A build that calibrates lists them twice.
           if (m[1] == "DLA") notes_.dla_parts = 0;
           notes_.gpu_layers.clear();
           notes_.has_dla_heading = true;
           notes_.list = m.text(1);
         }},
        {R"(\[(Dla|Gpu)Layer\] (.*))",
         [this](const Match& m) {
           notes_.list.clear();
           notes_.has_dla_heading |= m[1] == "Dla";
           if (m[1] == "Dla") ++notes_.dla_parts;
           if (m[1] == "Gpu") notes_.gpu_layers.emplace_back(trimmed(m[2]));
         }},
        {R"([Ll]ayer '?(.+?)'?(?: \(\w+\))?:? (?:is not (?:running|supported) on DLA, falling|Unsupported on DLA\. Switching))",
         [this](const Match& m) { notes_.warned_layers.push_back(m.text(1)); }},
        {R"(=== Profile \((\d+) iterations)",
         [this](const Match& m) { notes_.profiled_calls = m.count(1); }},
        {R"(\[I\]\s+{n}(?:\s+[\d.]+){2,3}   (\S.*))",
         [this](const Match& m) { take_profile_row(m[2], m.positive(1, 1e-3)); }},
        {R"(\[I\]\s+(\S.*?)  +{n}(?:  +[\d.]+){2,3}\s*$)",
         [this](const Match& m) { take_profile_row(m[1], m.positive(2, 1e-3)); }},
        {R"((?:\[TRT\]|INFO:) (.*),\s*$)", [this](const Match& m) { take_layer_list(m[1]); }},
    };
  }

  records::Evidence& evidence_;
  TrtexecNotes notes_;
};

}  // namespace

bool read_trtexec_log(const Lines& lines, records::Evidence& evidence) {
  static const Pattern sign(
      R"(trtexec|[Tt]hroughput: \S+ qps|GPU Compute|Average over \d+ runs|on DLA|DlaLayer|=== Profile \()");
  if (!any_line_has(lines, sign)) return false;
  const size_t had = evidence.runs.size();
  LogReader(evidence).read(lines);
  return evidence.runs.size() > had;
}

}  // namespace flatout::evidence
