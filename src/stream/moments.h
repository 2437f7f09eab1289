#pragma once

#include <cmath>

#include "graph/graph.h"

namespace flatout::stream {

// What is known of one channel's values.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  constexpr void add(const Moments& other) {
    *this = {count + other.count, sum + other.sum, squares + other.squares,
             std::min(least, other.least), std::max(most, other.most)};
  }

  double mean() const { return sum / count; }
  double variance() const {
    return least == most ? 0 : std::max(squares / count - mean() * mean(), 0.0);
  }
  double statistic(graph::Statistic::Kind kind) const {
    return std::array{mean(), variance(), sum, most, least}[static_cast<size_t>(kind)];
  }
};

}  // namespace flatout::stream
