#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace flatout::records {

enum class DeviceKind : uint8_t {
  kCpu,
  kAccelerator,
  kSoftware,  // A GPU's interface, computed on the CPU.
};

// A target, and whether this machine has it.
struct Device {
  std::string target;
  DeviceKind kind = DeviceKind::kCpu;
  std::string name;
  std::string engine_version;
  std::string missing;      // Why it can't be used; empty if it can.
  std::string remedy;       // How to get it.
  bool is_untried = false;  // Its code has never run on such a device.

  bool usable() const { return missing.empty(); }
  bool may_be_chosen() const { return usable() && kind != DeviceKind::kSoftware && !is_untried; }
};

using Devices = std::vector<Device>;

// Where and how a model really runs.
struct Placement {
  std::string device;
  DeviceKind kind = DeviceKind::kCpu;
  std::string engine_version;
  std::string precision;  // "unknown" if the engine doesn't tell.
  int threads = 0;        // 0 if the engine chose, and doesn't tell.
  int accelerator_parts = 0;
  int fallback_layers = 0;
  std::vector<std::string> fallback_names;  // Those that the engine tells.
};

}  // namespace flatout::records
