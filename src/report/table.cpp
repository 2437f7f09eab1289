#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/units.h"
#include "report/text.h"

namespace flatout::report {
namespace {

constexpr size_t kWidth = 100;

size_t letters_in(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

// For a remark at the end of a row, that has no room beside it.
void add_below(std::string& line, const std::string& remark) {
  line.erase(line.find_last_not_of(' ') + 1);
  if (remark.empty()) return;
  line += '\n' + wrapped(remark, 4, 4);
  line.pop_back();
}

}  // namespace

std::string Table::text() const {
  if (rows_.size() == 1) return "";
  std::vector<std::string> lines(rows_.size());
  for (size_t column = 0; column < rows_.front().size(); ++column) {
    std::vector<std::string> cells;
    cells.reserve(rows_.size());
    for (const auto& row : rows_)
      cells.push_back(column < row.size() ? printable(row[column]) : "");
    if (std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&std::string::empty))) continue;
    const bool is_right = cells.front().starts_with('>');
    if (is_right) cells.front().erase(0, 1);
    const bool is_remark = column + 1 == rows_.front().size() && !is_right && column > 0;
    const size_t width = letters_in(std::ranges::max(cells, {}, letters_in));
    for (size_t row = 0; row < cells.size(); ++row) {
      const std::string padding(width - letters_in(cells[row]), ' ');
      if (is_remark && letters_in(lines[row] + cells[row]) > kWidth) {
        add_below(lines[row], cells[row]);
        continue;
      }
      lines[row] += (is_right ? padding + cells[row] : cells[row] + padding) + "  ";
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string wrapped(std::string_view text, size_t indent, size_t first_indent) {
  std::string lines(first_indent, ' ');
  size_t line_start = 0;
  for (const std::string& word : split(printable(text), ' ')) {
    if (lines.size() > first_indent && lines.size() - line_start + word.size() >= kWidth) {
      line_start = lines.size() + 1;
      lines += '\n' + std::string(indent, ' ');
    } else if (lines.size() > first_indent) {
      lines += ' ';
    }
    lines += word;
  }
  return lines + '\n';
}

}  // namespace flatout::report
