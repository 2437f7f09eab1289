#pragma once

#include "records/bench_record.h"
#include "records/plan.h"
#include "records/tile_record.h"

namespace flatout::records {

// What `tune` found. The best of its results comes first.
struct TuneRecord : BenchRecord {
  struct Gain {
    std::string target;
    Estimate ratio;  // How many times as fast the best is as this engine left to itself.
  };

  std::string goal;
  std::string unmet_limits;  // By the first result, which is then only the nearest.
  std::vector<Gain> gains;
  std::vector<size_t> frontier;  // The results that no other beats in both latency and throughput.
  std::optional<Plan> plan;
  std::vector<std::string> recipe;  // Lines of code or commands, for the engine alone.
  std::optional<TileTable> tiles;
  double search_seconds = 0;  // Until the best was confirmed.
};

}  // namespace flatout::records
