#pragma once

#include "records/device_record.h"

namespace flatout::engines {

struct Adapter {
  std::string name;
  records::DeviceKind kind;
};

// The Vulkan adapter that WebGPU takes as its `index`th choice: discrete GPUs come first, and
// software last. The engines don't tell when they compute on software. Throws Unavailable.
Adapter webgpu_adapter(size_t index = 0);

}  // namespace flatout::engines
