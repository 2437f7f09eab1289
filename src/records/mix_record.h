#pragma once

#include "records/bench_record.h"

namespace flatout::records {

// One entry of a workloads file: a model or a command.
struct WorkloadEntry {
  std::string name;
  std::string model;
  std::string target;  // Empty for the usual CPU engine.
  std::vector<std::string> shapes;
  std::optional<int64_t> batch;
  std::vector<std::string> command;
  bool is_long_running = false;
  double lead_seconds = 1;  // That a long-running command takes to get to work.
  std::optional<double> rate;
  std::optional<double> deadline_seconds;
};

// What `mix` measured. Each result has a role.
struct MixRecord : BenchRecord {
  std::vector<std::string> best_subset;  // Of one model's targets.
  double best_per_second = 0;
  std::vector<std::pair<std::string, Results>> tried;  // Arrangements of workloads, in words.
  std::vector<std::string> recipe;                     // How to apply the advised setting.
};

}  // namespace flatout::records
