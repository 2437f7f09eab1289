#pragma once

#include "records/mix_record.h"
#include "records/tune_record.h"

// Measurements for programs. The names are a promise: docs/targets.md, bench.md, tune.md and mix.md
// list them.
namespace flatout::report {

std::string to_json(const records::Devices& devices);
std::string to_json(const records::BenchRecord& bench);
std::string to_json(const records::TuneRecord& tune);
std::string to_json(const records::MixRecord& mix);

// The figures of the JSON document, a result to a row. There must be at least one.
std::string to_csv(const records::Results& results);

// The timed calls, and any profiled layers, in the Trace Event format that Perfetto opens.
std::string to_trace(const records::Results& results);

}  // namespace flatout::report
