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

// The gentlest first. Alone, the parts do `rates` items a second and work for `busy_shares` of the
// time. `cores` are the physical ones.
std::vector<Arrangement> arrangements_for(const Parts& parts, const std::vector<double>& rates,
                                          const std::vector<double>& busy_shares,
                                          const std::vector<std::vector<int>>& cores);

}  // namespace flatout::tune
