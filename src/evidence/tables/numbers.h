#pragma once

#include <optional>
#include <string>

namespace flatout::evidence {

// A cell such as "1 280", "0,35" or "9.94 ms".
struct Quantity {
  std::string digits;  // With its points and commas.
  std::string unit;
};
std::optional<Quantity> quantity_in(std::string_view cell);

// '.' or ',' if the digits can be read in one way only, and otherwise 0: "1,280" can be either.
char decimal_mark_in(std::string_view digits);

// The other mark may stand between thousands.
std::optional<double> value_of(std::string digits, char decimal_mark);

}  // namespace flatout::evidence
