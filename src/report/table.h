#pragma once

#include <string>
#include <vector>

namespace flatout::report {

// Text in aligned columns. A column whose cells are all empty is left out.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings) : rows_{std::move(headings)} {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  // Nothing if it has no rows.
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Broken between words, with `indent` spaces before each line but the first.
std::string wrapped(std::string_view text, size_t indent, size_t first_indent = 0);

}  // namespace flatout::report
