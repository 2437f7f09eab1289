#pragma once

#include "evidence/readers.h"
#include "evidence/tables/columns.h"

namespace flatout::evidence {

// One table of a file. Its getters throw an Error that names the line and the column.
class Sheet {
 public:
  struct Row {
    size_t line = 0;
    Cells cells;  // One for each column.
  };
  // A time or a rate.
  struct Figure {
    double value = 0;  // In seconds, or a second.
    bool is_rate = false;
    Column::Counts counts = Column::Counts::kUnknown;
  };

  // The tables in `lines`, without titles, empty rows, rules and totals.
  static std::vector<Sheet> find_all(const Lines& lines);

  const std::vector<Column>& columns() const { return columns_; }
  const std::vector<Row>& rows() const { return rows_; }
  // The best columns for `role`: several only if they are of different devices.
  std::vector<size_t> columns_for(Role role) const;

  // Nothing for an empty cell, or a word that stands for one.
  std::optional<int> count(const Row& row, size_t column) const;
  std::optional<Figure> figure(const Row& row, size_t column) const;
  Error fault(const Row& row, size_t column, std::string_view what) const;

 private:
  Sheet(std::vector<Column> columns, char separator)
      : columns_(std::move(columns)), separator_(separator) {}

  static std::optional<Sheet> headed_by(std::string_view line, std::string_view separators);
  void add(size_t line, Cells cells);
  void add_units(const Cells& cells);
  bool shows_failure(const Cells& cells) const;
  void inherit(Cells& cells) const;
  void find_phases();
  void settle_decimal_mark();

  std::vector<Column> columns_;
  char separator_;
  std::vector<Row> rows_;
  Cells failed_;  // The last of the rows of failed runs since the last with a figure, if any.
  // For each column: whether a cell is a whole number of three digits.
  std::vector<bool> has_hundreds_;
  std::vector<char> decimal_marks_;  // For each column; 0 where nothing tells.
};

}  // namespace flatout::evidence
