#include "evidence/tables/numbers.h"

#include <algorithm>

#include "evidence/text/lines.h"

namespace flatout::evidence {

std::optional<Quantity> quantity_in(std::string_view cell) {
  // Thousands may be set apart by an apostrophe, or by one of several spaces.
  static const Pattern quantity(
      R"(^(?:\xc2?\xa0|[\s'~+=*"])*((?:[\d.,]|(?:[ ']|\xc2?\xa0|\xe2\x80[\x89\xaf\x99])\d{3})*\d(?:[eE][-+]?\d+)?)(?:\xc2?\xa0|\s)*([^\d\s*".,-]*)(?:\xc2?\xa0|[\s*"])*$)");
  static const Pattern spread(R"(^(.*\d.*?)(?:\xc2?\xb1|\+/?-) ?[\d.,]+%?(.*))");
  const auto parts = spread.find(cell);
  const std::string plain = parts ? parts->text(1) + parts->text(2) : std::string(cell);
  const auto match = quantity.find(plain);
  if (!match) return std::nullopt;
  Quantity read{match->text(1), match->text(2)};
  std::erase_if(read.digits,
                [](char byte) { return !std::string_view("0123456789.,eE+-").contains(byte); });
  return read;
}

char decimal_mark_in(std::string_view digits) {
  static const Pattern either(R"(^[1-9]\d{0,2}[.,]\d{3}$)");
  const size_t last = digits.find_last_of(".,");
  if (last == std::string_view::npos || either.finds(digits)) return 0;
  if (std::ranges::count(digits, digits[last]) == 1) return digits[last];
  return digits[last] == '.' ? ',' : '.';
}

std::optional<double> value_of(std::string digits, char decimal_mark) {
  static const Pattern grouped(R"(^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$)");
  for (char& letter : digits) {
    if (decimal_mark == ',' && (letter == ',' || letter == '.')) letter = letter == ',' ? '.' : ',';
  }
  if (grouped.finds(digits)) std::erase(digits, ',');
  return number_in(digits);
}

}  // namespace flatout::evidence
