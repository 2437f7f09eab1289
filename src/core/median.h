#pragma once

#include <algorithm>
#include <vector>

namespace flatout {

// Of at least one value.
inline double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace flatout
