#include "engines/native/engine.h"

#include <fmt/ranges.h>

#include "core/machine.h"
#include "engines/native/session.h"
#include "stream/cpu/kernels/kernels.h"

namespace flatout::engines::native {
namespace {

records::Devices devices() {
  return {{"native:cpu", records::DeviceKind::kCpu,
           fmt::format("{}, {}", processor_name(), stream::cpu::available_kernels().front().name),
           FLATOUT_VERSION}};
}

void check_target(const Target& target) {
  if (target.device != "cpu") {
    throw UsageError("'{}' is not a target; the native engine has cpu", target.name());
  }
  target.allow_only({"simd"});
  kernels_for(target);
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

const stream::cpu::Kernels& kernels_for(const Target& target) {
  const auto& available = stream::cpu::available_kernels();
  const auto asked = target.option("simd");
  if (!asked) return available.front();
  std::vector<std::string> names;
  for (const stream::cpu::Kernels& kernels : available) {
    if (kernels.name == *asked) return kernels;
    names.emplace_back(kernels.name);
  }
  throw UsageError("this processor has no simd={}; it has {}", *asked, fmt::join(names, ", "));
}

}  // namespace flatout::engines::native
