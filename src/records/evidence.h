#pragma once

#include <filesystem>
#include <set>

#include "records/finding.h"
#include "records/result.h"
#include "records/sketch.h"
#include "records/usage.h"

// What other programs, and people, wrote down.
namespace flatout::records {

// One run of a benchmark tool, or one row of a table. Its result's target is TOOL:DEVICE, or in a
// table the device as it was written.
struct Run {
  struct TopClass {
    double score = 0;
    std::string label;
  };

  Result result;
  std::string file;
  std::string tool;
  std::string options;        // What else sets it apart from runs of the same model and target.
  std::string network;        // What sets its model apart, where that has no name.
  std::string missed_device;  // One that was asked for and did nothing.
  bool is_report = false;     // From a file that only completes a run's log.
  bool could_pass_for_dla = false;
  bool has_placement = false;
  bool is_partly_delegated = false;
  bool uses_cuda_graph = false;
  std::optional<double> queries_per_second;  // As printed, where a query is a whole batch.
  std::optional<double> enqueue_seconds;
  std::optional<double> compute_seconds;

  std::vector<double> compute_history;  // Seconds of its calls, or means of several, in order.
  std::optional<Range> timed_during;    // In milliseconds, by its log's clock.
  std::optional<TopClass> top_class;
  std::vector<std::string> exports;  // The names of the files that it wrote.
  std::string driver_warning;

  // Its model's file name, or else its own. A table's name for a model is kept whole.
  std::string subject() const {
    return tool == "table" && !result.model.empty()
               ? result.model
               : std::filesystem::path(result.model.empty() ? file : result.model)
                     .filename()
                     .string();
  }
  // A missing rate is worked out from the latency. Without either, it stays unmeasured.
  void set_figures(std::optional<double> call_seconds, std::optional<double> items_per_second) {
    if (!call_seconds && !items_per_second) return;
    const double items = static_cast<double>(result.batch) * result.streams;
    result.p50_seconds = call_seconds;
    result.items_per_second.value = items_per_second ? *items_per_second : items / *call_seconds;
    result.calls = std::max(1.0, result.calls);
  }
};

// Devices that ran one model, each alone and then all at once.
struct Sharing {
  struct Member {
    std::string device;
    double alone_per_second = 0;
    double together_per_second = 0;
  };

  std::string model;
  std::vector<Member> members;
};

// One line of tegrastats. Loads are shares of 1; what it doesn't print is missing or 0.
struct BoardSample {
  std::optional<double> gpu_load;
  double gpu_mhz = 0;
  double busiest_core_load = 0;
  double memory_bus_load = 0;
  double memory_used = 0;
  double swap_megabytes = 0;
  double celsius = 0;
};

struct BoardLog {
  std::string file;
  std::vector<BoardSample> samples;
};

struct Source {
  std::string file;
  std::string format;
};

// The ids of the findings that each file holds.
using StoredIds = std::map<std::string, std::set<std::string>>;

struct Evidence {
  std::vector<Source> sources;
  std::vector<Timeline> timelines;
  std::vector<Usage> summaries;
  std::vector<Run> runs;
  std::vector<Sharing> sharings;
  std::vector<BoardLog> boards;
  Findings findings;  // That flatout itself stored.
  StoredIds stored_ids;
  std::vector<std::string> notes;
};

// What `explain` made of it.
struct Explanation {
  std::vector<Source> sources;
  std::vector<Usage> processes;
  std::vector<Run> runs;
  Findings findings;  // The largest first.
  std::vector<std::string> notes;
  std::vector<Sharing> sharings;
  std::vector<Sketch> sketches;  // Only on request.
};

}  // namespace flatout::records
