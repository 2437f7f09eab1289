#pragma once

#include <fmt/format.h>

#include "records/finding.h"
#include "records/usage.h"

// For the files of this folder.
namespace flatout::diagnose {

inline double seconds_in(int64_t nanoseconds) { return 1e-9 * static_cast<double>(nanoseconds); }

// The gain from being rid of `share` of the time.
inline double gain_without(double share) { return 1 / (1 - std::min(share, 0.99)) - 1; }

inline std::string ceiling_without(double share) {
  return fmt::format("The ceiling is {:.2f} times as fast.", 1 + gain_without(share));
}

// "name (4.2 ms), other (1.1 ms) and 7 more", of totals that are sorted.
std::string name_largest(const std::vector<records::WorkTotal>& totals);

// Says which of several models or processes the findings are about.
void add_about(const std::string& subject, records::Findings findings, records::Findings& all);

}  // namespace flatout::diagnose
