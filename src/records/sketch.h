#pragma once

#include <string>
#include <vector>

#include "core/range.h"

namespace flatout::records {

// A timeline, cut down to what a page can draw.
struct Sketch {
  enum class Kind : uint8_t { kKernel, kCopy, kMany, kCall, kWaiting, kCopying };
  struct Bar {
    Range time;  // In nanoseconds.
    Kind kind = Kind::kKernel;
    std::string name;
  };
  struct Lane {
    std::string name;
    std::vector<Bar> bars;  // Later ones are drawn over earlier ones.
  };

  std::string clock;  // Sketches on one clock can be laid side by side.
  std::vector<Lane> lanes;
};

}  // namespace flatout::records
