#include "engines/target.h"

#include <fmt/ranges.h>

#include <array>
#include <span>

#include "core/error.h"
#include "core/units.h"

namespace flatout::engines {
namespace {

constexpr std::array<std::string_view, 4> kCommonOptions{"threads", "streams", "precision",
                                                         "calls"};

}  // namespace

std::string Target::text() const {
  std::string text = name();
  for (const auto& [key, value] : options) text += fmt::format(",{}={}", key, value);
  return text;
}

std::optional<std::string> Target::option(const std::string& key) const {
  const auto found = options.find(key);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> Target::choice(const std::string& key,
                                          std::initializer_list<std::string_view> allowed) const {
  const auto value = option(key);
  if (!value || std::ranges::count(allowed, *value) > 0) return value;
  throw UsageError("{} of {}: '{}' is not {}", key, name(), *value, fmt::join(allowed, " or "));
}

std::optional<bool> Target::flag(const std::string& key) const {
  const auto value = choice(key, {"0", "1"});
  return value ? std::optional(*value == "1") : std::nullopt;
}

std::optional<int> Target::count(const std::string& key, int largest) const {
  if (!options.contains(key)) return std::nullopt;
  try {
    return static_cast<int>(parse_count(options.at(key), largest));
  } catch (const UsageError& error) {
    throw UsageError("{} of {}: {}", key, name(), error.what());
  }
}

std::optional<int> Target::threads() const {
  return option("threads") == "default" ? std::nullopt : count("threads", kMaxThreads);
}

std::optional<int> Target::threads_a_stream() const {
  const auto all = threads();
  return all ? std::optional(std::max(1, *all / streams())) : std::nullopt;
}

std::optional<std::string> Target::precision() const {
  const auto value = option("precision");
  return value ? std::optional(parse_precision(*value)) : std::nullopt;
}

Options Target::others(std::initializer_list<std::string_view> own) const {
  Options rest = options;
  std::erase_if(rest, [&](const auto& entry) {
    return std::ranges::count(own, entry.first) + std::ranges::count(kCommonOptions, entry.first) >
           0;
  });
  return rest;
}

void Target::allow_only(std::initializer_list<std::string_view> own) const {
  const Options rest = others(own);
  if (rest.empty()) return;
  throw UsageError("{} has no option '{}'; it has {}{}{}", name(), rest.begin()->first,
                   fmt::join(kCommonOptions, ", "), own.size() == 0 ? "" : ", ",
                   fmt::join(own, ", "));
}

Target parse_target(std::string_view text) {
  const std::vector<std::string> fields = split(text, ',');
  const std::string name = lower_case(fields.front());
  const size_t colon = name.find(':');
  if (colon == std::string::npos) {
    throw UsageError("'{}' is not a target such as native:cpu or ort:cpu", fields.front());
  }
  Target target{name.substr(0, colon), name.substr(colon + 1), {}};
  for (const std::string& field : std::span(fields).subspan(1)) {
    if (field.empty()) continue;
    const size_t equals = field.find('=');
    if (equals == std::string::npos) {
      throw UsageError("'{}' in '{}' is not key=value{}", field, text,
                       contains(field, ":") ? "; give each target an --on of its own" : "");
    }
    target.options[field.substr(0, equals)] = field.substr(equals + 1);
  }
  target.threads_a_stream();
  target.streams();
  target.precision();
  return target;
}

std::string parse_precision(std::string_view text) {
  static const Options names{{"fp32", "fp32"}, {"f32", "fp32"},  {"tf32", "tf32"}, {"fp16", "fp16"},
                             {"f16", "fp16"},  {"bf16", "bf16"}, {"int8", "int8"}, {"i8", "int8"}};
  const auto found = names.find(lower_case(text));
  if (found != names.end()) return found->second;
  throw UsageError("'{}' is not a precision; there are fp32, tf32, fp16, bf16 and int8", text);
}

}  // namespace flatout::engines
