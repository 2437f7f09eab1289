#pragma once

#include "records/evidence.h"

namespace flatout::report {

inline constexpr std::string_view kNoFault = "Nothing in this evidence points to a fault.";

// The findings, then the figures that they rest on.
std::string to_text(const records::Explanation& explanation);
// The names are a promise: docs/explain.md lists them.
std::string to_json(const records::Explanation& explanation);

}  // namespace flatout::report
