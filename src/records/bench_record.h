#pragma once

#include "core/power.h"
#include "records/finding.h"
#include "records/result.h"

namespace flatout::records {

// The machine, and what else it did meanwhile.
struct Conditions {
  std::string processor;
  int cores = 0;
  double seconds = 0;        // Spent in timed rounds.
  double foreign_cores = 0;  // Kept busy by other programs, on average.
  double stolen_cores = 0;   // Withheld by a hypervisor.
  std::optional<double> quota_cores;
  int64_t throttled_periods = 0;
  PowerState power;  // Just after the measuring.
  // The rate of a fixed piece of arithmetic between the rounds, which tells runs' machines apart.
  Estimate yardstick_flops_per_second;
};

// What `bench` measured.
struct BenchRecord {
  Load load;
  Conditions conditions;
  Results results;  // The ranked ones first, from the best.
  Findings findings;
  std::vector<std::string> notes;
  double seconds = 0;
  bool interrupted = false;
  std::string failure;  // Why the command counts as failed, if it does.

  // Without any, an earlier file is worth more than this record.
  bool has_figures() const { return std::ranges::any_of(results, &Result::is_measured); }
};

}  // namespace flatout::records
