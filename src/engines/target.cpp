#include "engines/target.h"

#include <sstream>

#include "core/error.h"
#include "core/units.h"

namespace flatout::engines {

std::optional<int64_t> Target::count(const std::string& key, int64_t largest) const {
  if (!options.contains(key)) return std::nullopt;
  try {
    return parse_count(options.at(key), largest);
  } catch (const UsageError& error) {
    throw UsageError("{} of {}: {}", key, name(), error.what());
  }
}

Target parse_target(std::string_view text) {
  std::istringstream fields{std::string(text)};
  std::string field;
  std::getline(fields, field, ',');
  const size_t colon = field.find(':');
  if (colon == std::string::npos) {
    throw UsageError("'{}' is not a target such as native:cpu or ort:cpu", field);
  }
  Target target{field.substr(0, colon), field.substr(colon + 1), {}};
  while (std::getline(fields, field, ',')) {
    const size_t equals = field.find('=');
    if (equals == std::string::npos) throw UsageError("'{}' in '{}' is not key=value", field, text);
    target.options[field.substr(0, equals)] = field.substr(equals + 1);
  }
  return target;
}

}  // namespace flatout::engines
