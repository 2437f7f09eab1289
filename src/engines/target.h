#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace flatout::engines {

// Where and how a model runs, written ENGINE:DEVICE[,key=value...].
struct Target {
  std::string engine;
  std::string device;
  std::map<std::string, std::string> options;

  std::string name() const { return engine + ":" + device; }
  // The value of an option that counts something, if it is given. Throws UsageError.
  std::optional<int64_t> count(const std::string& key, int64_t largest) const;
};

// Throws UsageError.
Target parse_target(std::string_view text);

}  // namespace flatout::engines
