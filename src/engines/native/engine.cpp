#include "engines/native/engine.h"

#include "engines/library.h"
#include "engines/native/backends.h"
#include "engines/native/session.h"

namespace flatout::engines::native {
namespace {

records::Devices devices() {
  const auto find = [](const std::string& name, records::DeviceKind kind) {
    return probe("native:" + name, kind, [&](records::Device& device) {
      device.name = open_backend({"native", name}, 1)->device_name();
      device.engine_version = FLATOUT_VERSION;
      device.is_untried = name == "cuda";
    });
  };
  return {find("cpu", records::DeviceKind::kCpu), find("cuda", records::DeviceKind::kAccelerator)};
}

}  // namespace

Engine engine() {
  return {"native",
          {graph::Format::kOnnx},
          devices,
          check_target,
          [](const Target&) {},
          open_sessions,
          [](const Setup&) { return std::vector<std::string>(); }};
}

}  // namespace flatout::engines::native
