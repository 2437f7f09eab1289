#pragma once

#include <stdexcept>

#include "records/finding.h"

namespace flatout::diagnose {

// The number of this name, which the finding must have.
inline double evidence(const records::Finding& finding, const std::string& name) {
  for (const auto& [key, value] : finding.evidence) {
    if (key == name) return std::get<double>(value);
  }
  throw std::out_of_range("the finding has no " + name);
}

}  // namespace flatout::diagnose
