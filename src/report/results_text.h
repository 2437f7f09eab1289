#pragma once

#include "records/bench_record.h"

// Measurements for people. Each result ends with a newline.
namespace flatout::report {

std::string to_text(const records::Devices& devices);
// A paragraph for each way in which results failed.
std::string failures(const records::Results& results);
std::string to_text(const records::Findings& findings);
std::string to_text(const records::Profile& profile, const std::string& label);
std::string verdict_of(const records::BenchRecord& bench);
std::string to_text(const records::BenchRecord& bench);

}  // namespace flatout::report
