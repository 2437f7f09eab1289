#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace flatout::records {

// One thing that the evidence shows.
struct Finding {
  using Value = std::variant<double, std::vector<double>>;

  std::string id;
  std::string summary;  // The verdict, then its numbers.
  std::vector<std::pair<std::string, Value>> evidence;
  std::string advice;
  double gain = 0;      // The share by which following the advice could speed things up, if known.
  std::string subject;  // Which model or process it is about, where there are several.
};

using Findings = std::vector<Finding>;

}  // namespace flatout::records
