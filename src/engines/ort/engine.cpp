#include "engines/ort/engine.h"

#include "engines/ort/providers.h"
#include "engines/ort/session.h"

namespace flatout::engines::ort {
namespace {

records::Device find_device(const std::string& name) {
  const auto kind = name == "cpu" ? records::DeviceKind::kCpu : records::DeviceKind::kAccelerator;
  return probe("ort:" + name, kind, [&](records::Device& device) {
    shared_environment();
    device.engine_version = version();
    const auto options = create(api().ReleaseSessionOptions, api().CreateSessionOptions);
    const Provider provider = append_provider({.target = {"ort", name}}, options.get());
    device.name = provider.device_name;
    device.kind = provider.kind;
  });
}

records::Devices devices() {
  std::vector<std::string> names{"cpu", "cuda", "tensorrt", "webgpu"};
  if (find_device("cpu").usable()) {
    for (const std::string& name : built_in_devices()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  records::Devices found(names.size());
  std::ranges::transform(names, found.begin(), find_device);
  return found;
}

// A session for each stream: calls on one session would share its threads, or its CUDA stream.
Sessions open(const Setup& setup) {
  Sessions sessions;
  for (int stream = 0; stream < setup.target.streams(); ++stream) {
    sessions.push_back(open_session(setup, stream));
  }
  return sessions;
}

}  // namespace

Engine engine() {
  return {"ort",
          {graph::Format::kOnnx},
          devices,
          check_target,
          [](const Target&) { shared_environment(); },
          open,
          recipe};
}

}  // namespace flatout::engines::ort
