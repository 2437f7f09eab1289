#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/front.h"
#include "core/units.h"

namespace flatout::cli {

enum ExitStatus : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

// An option, or a positional argument if its name has no dashes.
struct Argument {
  enum class Kind : uint8_t { kOne, kMany, kFlag };

  std::string name;
  std::string type;
  std::string help;
  // Called with each value, once the whole command line has been read. May throw UsageError.
  std::function<void(const std::string&)> take;
  Kind kind = Kind::kOne;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Argument> arguments;
  std::function<ExitStatus(Front&)> run;
};

Argument flag(std::string name, std::string help, bool& is_set);
inline Argument json_flag(bool& is_set) {
  return flag("--json", "Print one JSON document", is_set);
}

inline Argument html_argument(std::optional<std::filesystem::path>& path) {
  return {"--html", "FILE", "Write a page with the verdict and its charts",
          [&path](const std::string& text) { path = text; }};
}

// An argument whose value, through `parse`, is assigned to `destination`.
template <class Value, class Parse = std::identity>
Argument value(std::string name, std::string type, std::string help, Value& destination,
               Parse parse = {}) {
  return {std::move(name), std::move(type), std::move(help),
          [&destination, parse = std::move(parse)](const std::string& text) {
            destination = parse(text);
          }};
}

// One that may be repeated.
template <class Value>
Argument values(std::string name, std::string type, std::string help, std::vector<Value>& list) {
  return {std::move(name), std::move(type), std::move(help),
          [&list](const std::string& text) { list.emplace_back(text); }, Argument::Kind::kMany};
}

inline constexpr int64_t kMostBatch = 1 << 24;

inline auto count_up_to(int largest) {
  return [largest](std::string_view text) { return static_cast<int>(parse_count(text, largest)); };
}

inline auto counts_up_to(int64_t largest) {
  return [largest](std::string_view text) { return parse_counts(text, largest); };
}

// Throws UsageError, with its name.
void give(const Argument& argument, const std::vector<std::string>& texts);

}  // namespace flatout::cli
