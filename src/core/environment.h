#pragma once

#include <cstdlib>
#include <optional>
#include <string>

// NOLINTBEGIN(concurrency-mt-unsafe): variables are set only just before an engine is first opened.
namespace flatout {

// An empty variable counts as unset.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

inline void set_environment(const char* name, const char* value) { setenv(name, value, 1); }

}  // namespace flatout
// NOLINTEND(concurrency-mt-unsafe)
