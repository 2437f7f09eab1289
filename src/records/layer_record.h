#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

namespace flatout::records {

// One kernel of one call, or its median over several.
struct Layer {
  std::string name;
  std::string op;
  std::string kernel;
  std::string device;
  std::string precision;
  double start_seconds = 0;  // From the start of the call.
  double seconds = 0;
  double flops = 0;        // 0 where unknown.
  double bytes = 0;        // Its inputs, weights and outputs, once each.
  bool is_launch = false;  // Its time is only that of handing it to a device.

  // Whether it is a convolution or a matrix product, by any engine's name for those.
  bool multiplies() const {
    const std::string type = lower_case(op);
    return std::ranges::any_of(std::array{"conv", "matmul", "matrix", "gemm", "fully"},
                               [&](const char* word) { return contains(type, word); }) &&
           !contains(type, "convert");
  }
};

using Layers = std::vector<Layer>;

// What a device can do at best, as measured.
struct Peak {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

struct Profile {
  Layers layers;  // In the order in which they ran.
  int calls = 0;
  double call_seconds = 0;  // While profiled.
  std::optional<Peak> peak;
};

}  // namespace flatout::records
