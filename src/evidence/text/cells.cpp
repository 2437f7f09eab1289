#include "evidence/text/cells.h"

#include <csv.h>

#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

Cells spaced_cells(std::string_view line) {
  static const Pattern phrase(R"(\S+(?: \S+)*)");
  // A unit stays with its number or heading.
  static const Pattern word(R"(\S+(?: (?:\(\S+\)|\[\S+\]|[mun]?s\b))?)");
  std::vector<Match> matches = phrase.find_all(line);
  if (matches.size() < 2) matches = word.find_all(line);
  Cells cells;
  for (const Match& match : matches) cells.push_back(match.text(0));
  return cells;
}

}  // namespace

Cells cells_of(std::string_view line, char separator) {
  if (separator == ' ') return spaced_cells(line);
  const auto take = [](void* bytes, size_t count, void* cells) {
    static_cast<Cells*>(cells)->emplace_back(
        count == 0 ? "" : trimmed({static_cast<const char*>(bytes), count}));
  };
  Cells cells;
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  // It would otherwise take tabs for padding, and grow its buffer by a fixed step.
  csv_set_space_func(&parser, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  csv_set_blk_size(&parser, line.size() + 2);
  csv_parse(&parser, line.data(), line.size(), take, nullptr, &cells);
  csv_fini(&parser, take, nullptr, &cells);
  csv_free(&parser);
  return cells;
}

}  // namespace flatout::evidence
