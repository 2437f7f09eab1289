#pragma once

#include "records/evidence.h"
#include "records/mix_record.h"
#include "records/tune_record.h"

// One HTML file that needs no other, and no network. The scripts in page/ draw it.
namespace flatout::report {

std::string to_page(const records::BenchRecord& bench);
std::string to_page(const records::TuneRecord& tune);
std::string to_page(const records::MixRecord& mix);
std::string to_page(const records::Explanation& explanation);

}  // namespace flatout::report
