#pragma once

#include "tune/mix/member.h"

namespace flatout::tune {

// A way to keep the parts that have no deadline out of the way of those that have.
struct Arrangement {
  std::string description;
  Parts parts;
};

// Whether two parts compute on one device other than the CPU.
bool share_accelerator(const Part& first, const Part& second);

// The gentlest first. `rates` are the parts' items a second alone; `cores` are the physical ones.
std::vector<Arrangement> arrangements_for(const Parts& parts, const std::vector<double>& rates,
                                          const std::vector<std::vector<int>>& cores);

}  // namespace flatout::tune
