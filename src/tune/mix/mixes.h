#pragma once

#include "records/mix_record.h"
#include "tune/mix/company.h"

namespace flatout::tune {

// The two mixes fill in the record's results, findings and recipe, with what there is if they are
// stopped or fail while they measure. Before that, they throw Cancelled or Error.

// One model on several targets: what each loses beside the others, and why.
void mix_targets(const Parts& parts, const MixSetting& setting, records::MixRecord& record);

// Different workloads: who slows whom, and what protects the deadlines.
void mix_workloads(const Parts& parts, const MixSetting& setting, records::MixRecord& record);

// Keeps `part` to these physical cores, with a thread for each.
void confine(Part& part, std::span<const std::vector<int>> cores);

// A line for each part: the command to start it under, and its settings.
std::vector<std::string> recipe_for(const Parts& parts);

// Adds a phase's results, ranked among themselves.
void add_results(records::Results results, records::MixRecord& record);

// What has been measured is reported, whatever ends the mix.
template <class Mix>
void run_and_report(Mix& mix, records::MixRecord& record) {
  try {
    mix.run();
  } catch (const Cancelled&) {
    record.interrupted = true;
  } catch (const Error& error) {
    record.failure = error.what();
  }
  mix.report();
}

}  // namespace flatout::tune
