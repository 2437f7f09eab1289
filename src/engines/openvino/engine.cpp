#include "engines/openvino/engine.h"

#include "core/units.h"
#include "engines/openvino/api.h"
#include "engines/openvino/session.h"

namespace flatout::engines::openvino {
namespace {

records::Devices devices() {
  Core core;
  records::Devices found;
  std::vector<std::string> names{"CPU", "GPU", "NPU"};
  for (size_t i = 0; i < names.size(); ++i) {
    const auto kind = i == 0 ? records::DeviceKind::kCpu : records::DeviceKind::kAccelerator;
    found.push_back(probe("openvino:" + lower_case(names[i]), kind, [&](records::Device& device) {
      if (!core) {
        core = make_core();
        // "GPU" is "GPU.0".
        std::ranges::copy_if(
            available_devices(core), std::back_inserter(names),
            [](const auto& name) { return contains(name, ".") && !name.ends_with(".0"); });
      }
      device.engine_version = version();
      device.name = full_name(core, names[i]);
    }));
  }
  return found;
}

void check_target(const Target& target) {
  const std::string kind = target.device.substr(0, target.device.find('.'));
  if (target.device != "cpu" && kind != "gpu" && kind != "npu") {
    throw UsageError("'{}' is not a target; OpenVINO has cpu, gpu, gpu.1 and npu", target.name());
  }
  Target plain = target;
  std::erase_if(plain.options, [](const auto& entry) { return is_property(entry.first); });
  plain.allow_only({"pin", "denormals", "cache"});
  target.flag("pin");
  target.choice("denormals", {"flush", "keep"});
}

}  // namespace

Engine engine() {
  return {"openvino",
          {graph::Format::kOnnx, graph::Format::kOpenVinoIr, graph::Format::kTflite},
          devices,
          check_target,
          [](const Target&) { library(); },
          open_sessions,
          recipe};
}

}  // namespace flatout::engines::openvino
