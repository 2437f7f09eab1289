#pragma once

#include <algorithm>

#include "records/finding.h"

namespace flatout::diagnose {

// The number of this name, which the finding must have.
inline double evidence(const records::Finding& finding, const std::string& name) {
  return std::get<double>(std::ranges::find(finding.evidence, name, [](const auto& entry) {
                            return entry.first;
                          })->second);
}

}  // namespace flatout::diagnose
