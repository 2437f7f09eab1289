#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::engines {

inline constexpr int kMaxThreads = 1024;
inline constexpr int kMaxStreams = 256;

using Options = std::map<std::string, std::string>;

// Options as C interfaces take them. They must outlive this.
struct CStrings {
  explicit CStrings(const Options& options) {
    for (const auto& [key, value] : options) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }
  std::vector<const char*> keys;
  std::vector<const char*> values;
};

// Where and how a model runs, written ENGINE:DEVICE[,key=value...].
struct Target {
  std::string engine;
  std::string device;
  Options options;

  std::string name() const { return engine + ":" + device; }
  // As parse_target reads it.
  std::string text() const;

  // The value of an option, if it is given. Those that check it throw UsageError.
  std::optional<std::string> option(const std::string& key) const;
  std::optional<std::string> choice(const std::string& key,
                                    std::initializer_list<std::string_view> allowed) const;
  std::optional<bool> flag(const std::string& key) const;
  std::optional<int> count(const std::string& key, int largest) const;

  // Over all streams. Nothing if the engine is to choose.
  std::optional<int> threads() const;
  std::optional<int> threads_a_stream() const;
  // Calls that may be in flight at once.
  int streams() const { return count("streams", kMaxStreams).value_or(1); }
  std::optional<std::string> precision() const;

  // The options that are neither common to all targets nor among `own`.
  Options others(std::initializer_list<std::string_view> own) const;
  // Throws UsageError if there are any.
  void allow_only(std::initializer_list<std::string_view> own) const;

  bool operator==(const Target&) const = default;
};

// Checks the syntax and the common options. Throws UsageError.
Target parse_target(std::string_view text);

// "fp32" for "FP32" or "f32". Throws UsageError.
std::string parse_precision(std::string_view text);

}  // namespace flatout::engines
