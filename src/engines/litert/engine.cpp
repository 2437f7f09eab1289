#include "engines/litert/engine.h"

#include "core/machine.h"
#include "core/quoting.h"
#include "core/units.h"
#include "engines/litert/session.h"
#include "engines/vulkan.h"

namespace flatout::engines::litert {
namespace {

using records::Device;
using records::DeviceKind;

// Throws Unavailable unless the library that it stands for loads.
bool uses_classic(const Target& target) {
  if (target.device == "external" || target.option("library")) {
    classic_version(target);
    return true;
  }
  try {
    litert_version();
    return false;
  } catch (const Unavailable&) {
    const auto find_classic = [&](Device&) { classic_version(target); };
    if (target.device == "cpu" && probe("", {}, find_classic).usable()) return true;
    throw;
  }
}

records::Devices devices() {
  const Target cpu{"litert", "cpu"};
  return {probe(cpu.name(), DeviceKind::kCpu,
                [&](Device& device) {
                  device.engine_version =
                      uses_classic(cpu) ? classic_version(cpu) : litert_version();
                  device.name = processor_name();
                }),
          probe("litert:gpu", DeviceKind::kAccelerator, [](Device& device) {
            device.engine_version = litert_version();
            device.name = litert_gpu_accelerator();
            if (!contains(device.name, "WebGPU")) return;
            const Adapter adapter = webgpu_adapter();
            device.name = adapter.name;
            device.kind = adapter.kind;
          })};
}

void check_target(const Target& target) {
  if (target.device == "cpu") return target.allow_only({"library"});
  if (target.device == "gpu") {
    target.flag("software");
    return target.allow_only({"software"});
  }
  if (target.device != "external") {
    throw UsageError("'{}' is not a target; LiteRT has cpu, gpu and external", target.name());
  }
  if (!target.option("delegate")) {
    throw UsageError("litert:external needs delegate=PATH, such as delegate=libvx_delegate.so");
  }
}

Sessions open(const Setup& setup) {
  const auto open_one = uses_classic(setup.target) ? open_classic : open_litert;
  Sessions sessions;
  for (int stream = 0; stream < setup.target.streams(); ++stream) {
    sessions.push_back(open_one(setup));
  }
  return sessions;
}

std::vector<std::string> recipe(const Setup& setup) {
  const Target& target = setup.target;
  const char* is_half = setup.precision() == "fp16" ? "true" : "false";
  std::string command =
      fmt::format("benchmark_model --graph={} --num_threads={}", shell_word(setup.model.path),
                  target.threads_a_stream().value_or(-1));
  if (target.device == "cpu") command += fmt::format(" --xnnpack_force_fp16={}", is_half);
  if (target.device == "gpu")
    command += fmt::format(" --use_gpu=true --gpu_precision_loss_allowed={}", is_half);
  if (const auto delegate = target.option("delegate")) {
    std::string options;
    for (const auto& [key, value] : target.others({"library", "delegate"}))
      options += fmt::format("{}{}:{}", options.empty() ? "" : ";", key, value);
    command += fmt::format(" --external_delegate_path={} --external_delegate_options={}",
                           shell_word(*delegate), shell_word(options));
  }
  if (target.streams() > 1)
    command += fmt::format("  # One of {} interpreters, each called from its own thread.",
                           target.streams());
  return {command};
}

}  // namespace

Engine engine() {
  return {"litert",
          {graph::Format::kTflite},
          devices,
          check_target,
          [](const Target& target) { uses_classic(target); },
          open,
          recipe};
}

}  // namespace flatout::engines::litert
