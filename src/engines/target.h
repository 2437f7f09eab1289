#pragma once

#include <map>
#include <string>
#include <string_view>

namespace flatout::engines {

// Where and how a model runs, written ENGINE:DEVICE[,key=value...].
struct Target {
  std::string engine;
  std::string device;
  std::map<std::string, std::string> options;

  std::string name() const { return engine + ":" + device; }
};

// The device may be left out, for the CPU. Throws UsageError.
Target parse_target(std::string_view text);

}  // namespace flatout::engines
