#pragma once

#include "engines/ort/api.h"
#include "engines/session.h"

namespace flatout::engines::ort {

// The execution provider that a target's device stands for.
struct Provider {
  std::string name;  // Without "ExecutionProvider", as a profile has it.
  std::string device_name;
  records::DeviceKind kind = records::DeviceKind::kCpu;
  // Where a profile can't tell, because the provider compiles its nodes into one.
  std::string precision;
  std::filesystem::path cache;  // TensorRT's, if it has one.
};

// Options that start so are the session's own, and the others the provider's.
inline bool is_session_key(std::string_view key) {
  return key.starts_with("session.") || key.starts_with("mlas.");
}

// What is passed through to the provider.
Options provider_options(const Target& target);
// 0 if it is not given.
int number_in(const Options& options, const std::string& key);

void check_target(const Target& target);

// Throws Unavailable, or UsageError for a provider that nobody has heard of.
Provider append_provider(const Setup& setup, OrtSessionOptions* options);

// The argument that names the providers to InferenceSession. Adds any lines that must come first.
std::string python_providers(const Setup& setup, std::vector<std::string>& lines);

// Its name, if the library was built with a provider for `device`.
std::optional<std::string> built_in_provider(std::string_view device);
// The devices of all the providers that the library was built with.
std::vector<std::string> built_in_devices();

}  // namespace flatout::engines::ort
