#pragma once

#include "records/bench_record.h"

// Rules: records in, findings out. No clock, file or engine.
namespace flatout::diagnose {

// What each result says of itself: wrong outputs, fallback, another precision, a missed rate.
records::Findings examine(const records::Results& results, const records::Load& load);

// With what those layers cost, if the result has a profile.
std::optional<records::Finding> fallback(const records::Result& result, const std::string& label);

// What makes the figures less than the machine's own.
records::Findings examine(const records::Conditions& conditions);

}  // namespace flatout::diagnose
