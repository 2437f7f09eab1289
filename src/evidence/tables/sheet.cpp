#include "evidence/tables/sheet.h"

#include <cmath>

#include "evidence/tables/numbers.h"
#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

constexpr size_t kMostRows = 100'000;
constexpr size_t kMostTitleLines = 200;
constexpr size_t kLongestLine = 1 << 16;

bool stands_for_nothing(const std::string& cell) {
  static const Pattern nothing(
      R"((?i)^(?:[-?\s]*|\xe2\x80[\x93\x94]|[\x96\x97]|#?n/?a|nan|null|none|x|oom|fail\w*|error|crash\w*|timeout|auto|default|#\w+\S*[!?])$)");
  return nothing.finds(cell);
}

}  // namespace

std::optional<Sheet> Sheet::headed_by(std::string_view line, std::string_view separators) {
  // Rows that start with a figure are many, and can't be headers.
  if (trimmed(line).find_first_of("0123456789") == 0) return std::nullopt;
  for (const char separator : separators) {
    if (auto columns = header_in(cells_of(line, separator)))
      return Sheet(std::move(*columns), separator);
  }
  return std::nullopt;
}

std::vector<Sheet> Sheet::find_all(const Lines& lines) {
  std::vector<Sheet> sheets;
  for (size_t i = 0; i < lines.size() && (!sheets.empty() || i < kMostTitleLines); ++i) {
    if (lines[i].size() > kLongestLine) throw Error("line {} is too long for a table", i + 1);
    const bool is_settled = !sheets.empty() && !sheets.back().rows_.empty();
    auto headed =
        headed_by(lines[i], is_settled ? std::string(1, sheets.back().separator_) : "\t;,| ");
    if (headed) {
      sheets.push_back(std::move(*headed));
    } else if (!sheets.empty()) {
      sheets.back().add(i + 1, cells_of(lines[i], sheets.back().separator_));
    }
    if (!sheets.empty() && i > kMostRows) throw Error("is a table of over {} lines", kMostRows);
  }
  // A title can read like a header.
  std::erase_if(
      sheets, [&](const Sheet& sheet) { return sheet.rows_.empty() && &sheet != &sheets.back(); });
  if (sheets.size() > 1 && sheets.back().rows_.empty()) sheets.pop_back();
  for (Sheet& sheet : sheets) {
    sheet.find_phases();
    sheet.settle_decimal_mark();
  }
  return sheets;
}

void Sheet::add(size_t line, Cells cells) {
  static const Pattern total(
      R"((?i)^\W*(?:(?:sub|grand )?totals?|sum|average|avg|mean|median|min|max)\W*$|^#[ a-z])");
  static const Pattern content(R"(\w)");
  const auto is_filled = std::bind_front(&Pattern::finds, &content);
  const auto first = std::ranges::find_if(cells, is_filled);
  if (first == cells.end() || total.finds(*first)) return;
  const bool has_figure = std::ranges::any_of(
      cells, [](const std::string& cell) { return quantity_in(cell).has_value(); });
  if (!has_figure) {
    if (rows_.empty() && cells.size() <= columns_.size()) add_units(cells);
    cells.resize(columns_.size());
    if (!shows_failure(cells)) return;
    inherit(cells);
    failed_ = std::move(cells);
    return;
  }
  if (cells.size() > columns_.size() &&
      std::any_of(cells.begin() + std::ssize(columns_), cells.end(),
                  [](const std::string& cell) { return quantity_in(cell).has_value(); })) {
    throw Error("line {} has {} cells under {} headings{}", line, cells.size(), columns_.size(),
                separator_ == ',' ? "; with decimal commas, put ';' between the cells" : "");
  }
  if (separator_ == ' ' && cells.size() < columns_.size()) {
    throw Error("line {} has {} cells under {} headings; write '-' for an empty one", line,
                cells.size(), columns_.size());
  }
  cells.resize(columns_.size());
  inherit(cells);
  failed_.clear();
  rows_.push_back({line, std::move(cells)});
}

// From a row under the header.
void Sheet::add_units(const Cells& cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!columns_[i].is_measured() || columns_[i].heading.size() > kLongestHeading) continue;
    const Column whole = column_named(columns_[i].heading + " " + cells[i]);
    if (whole.is_measured()) columns_[i] = whole;
  }
}

// Whether a word such as "OOM" stands for a figure, as it doesn't in a title or a remark.
bool Sheet::shows_failure(const Cells& cells) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].is_measured() && !cells[i].empty() && stands_for_nothing(cells[i])) return true;
  }
  return false;
}

// A failed run's row is dropped, but its names still hold for the empty cells below them.
void Sheet::inherit(Cells& cells) const {
  for (size_t i = 0; i < failed_.size(); ++i) {
    const Role role = columns_[i].role;
    if (role >= Role::kModel && role <= Role::kPrecision && cells[i].empty()) cells[i] = failed_[i];
  }
}

void Sheet::find_phases() {
  for (size_t column = 0; column < columns_.size(); ++column) {
    const auto names_a_phase = [&](const Row& row) {
      return column_named(row.cells[column]).role >= Role::kAlone;
    };
    if (!columns_[column].is_measured() && !rows_.empty() &&
        std::ranges::all_of(rows_, names_a_phase))
      columns_[column].role = Role::kPhase;
  }
}

// A column's own cells decide, then the other measured columns, then the separator.
void Sheet::settle_decimal_mark() {
  decimal_marks_.assign(columns_.size(), 0);
  has_hundreds_.assign(columns_.size(), false);
  char common = 0;
  for (size_t column = 0; column < columns_.size(); ++column) {
    const bool is_count = columns_[column].role > Role::kIgnored && !columns_[column].is_measured();
    for (const Row& row : rows_) {
      const auto quantity = is_count ? std::nullopt : quantity_in(row.cells[column]);
      if (quantity && quantity->digits.size() == 3 &&
          quantity->digits.find_first_of(".,") == std::string::npos)
        has_hundreds_[column] = true;
      if (quantity && decimal_marks_[column] == 0)
        decimal_marks_[column] = decimal_mark_in(quantity->digits);
    }
    if (common == 0) common = decimal_marks_[column];
  }
  std::ranges::replace(decimal_marks_, 0, common);
}

std::vector<size_t> Sheet::columns_for(Role role) const {
  std::map<std::string, std::vector<size_t>> by_device;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].role == role) by_device[columns_[i].device].push_back(i);
  }
  // Beside a plain latency, "CPU time" is something else.
  if (by_device.contains("")) by_device = {{"", by_device[""]}};
  std::vector<size_t> best;
  for (auto& [device, rivals] : by_device) {
    std::ranges::stable_sort(rivals, std::greater(),
                             [&](size_t i) { return columns_[i].preference; });
    const Column& first = columns_[rivals.front()];
    if (rivals.size() > 1 && first.preference == columns_[rivals[1]].preference &&
        role != Role::kDevice && role != Role::kPrecision) {
      throw Error("the columns '{}' and '{}' could each be the one to read; rename or remove one",
                  first.heading, columns_[rivals[1]].heading);
    }
    if (role == Role::kLatency && contains(lower_case(first.heading), "total") &&
        std::ranges::any_of(columns_, [](const Column& other) {
          return contains(lower_case(other.heading), "iterations") ||
                 contains(lower_case(other.heading), "runs");
        }))
      throw Error("the column '{}' may be the time of many calls; give the time of one",
                  first.heading);
    best.push_back(rivals.front());
  }
  return best;
}

Error Sheet::fault(const Row& row, size_t column, std::string_view what) const {
  return Error("line {}, column '{}': '{}' {}", row.line, columns_[column].heading,
               row.cells[column].substr(0, 40), what);
}

std::optional<int> Sheet::count(const Row& row, size_t column) const {
  if (stands_for_nothing(row.cells[column])) return std::nullopt;
  const auto quantity = quantity_in(row.cells[column]);
  // Of a whole number, "1.280" can only be thousands.
  for (const char mark : {'.', ','}) {
    const bool may_be_thousands = quantity && decimal_mark_in(quantity->digits) == 0 &&
                                  contains(quantity->digits, std::string_view(&mark, 1));
    const double value =
        quantity && !may_be_thousands ? value_of(quantity->digits, mark).value_or(-1) : -1;
    if (value == 0 && columns_[column].role == Role::kThreads) return std::nullopt;
    if (value >= 1 && value <= 1 << 24 && value == std::floor(value))
      return static_cast<int>(value);
  }
  throw fault(row, column, "is not a whole number above zero");
}

std::optional<Sheet::Figure> Sheet::figure(const Row& row, size_t column) const {
  if (stands_for_nothing(row.cells[column])) return std::nullopt;
  const auto quantity = quantity_in(row.cells[column]);
  if (!quantity) throw fault(row, column, "is not a number above zero");
  char mark = decimal_mark_in(quantity->digits);
  if (mark == 0) mark = decimal_marks_[column];
  if (mark == 0 && contains(quantity->digits, ".") && has_hundreds_[column] && separator_ != ',')
    throw fault(
        row, column,
        "may have a decimal point or a thousands point; leave out points between thousands");
  if (mark == 0 && contains(quantity->digits, ",")) {
    // Spreadsheets put semicolons between cells because the comma is their decimal mark.
    if (separator_ != ';')
      throw fault(
          row, column,
          "may have a decimal comma or a thousands comma; write it with a point, or with no comma");
    mark = ',';
  }
  const auto value = value_of(quantity->digits, mark);
  if (!(value > 0)) throw fault(row, column, "is not a number above zero");
  const Column unit = quantity->unit.empty() ? columns_[column] : column_named(quantity->unit);
  if (unit.is_rate) return Figure{*value, true, unit.counts};
  if (unit.unit_seconds) return Figure{*value * *unit.unit_seconds, false, columns_[column].counts};
  if (!quantity->unit.empty())
    throw fault(row, column, "has a unit that is neither a time nor a rate");
  throw Error("the column '{0}' has no unit; name it as in '{0} (ms)'{1}", unit.heading,
              unit.role == Role::kLatency ? "" : " or '" + unit.heading + " (qps)'");
}

}  // namespace flatout::evidence
