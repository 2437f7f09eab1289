#include "engines/target.h"

#include <sstream>

#include "core/error.h"

namespace flatout::engines {

Target parse_target(std::string_view text) {
  std::istringstream fields{std::string(text)};
  std::string field;
  std::getline(fields, field, ',');
  const size_t colon = field.find(':');
  Target target{
      field.substr(0, colon), colon == std::string::npos ? "cpu" : field.substr(colon + 1), {}};
  while (std::getline(fields, field, ',')) {
    const size_t equals = field.find('=');
    if (equals == std::string::npos) throw UsageError("'{}' in '{}' is not key=value", field, text);
    target.options[field.substr(0, equals)] = field.substr(equals + 1);
  }
  return target;
}

}  // namespace flatout::engines
