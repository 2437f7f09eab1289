#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Reading logs. Patterns are RE2's, which take linear time, and match bytes of any encoding.
namespace flatout::evidence {

// Views into `text`, which first loses a terminal's colours, and has its continued commands joined.
std::vector<std::string_view> plain_lines(std::string& text);

std::string_view trimmed(std::string_view text);

// A number that is the whole of `text`, and of a size that a measurement can have.
std::optional<double> number_in(std::string_view text);
// 0 unless it is a whole number of at most a billion.
int count_in(std::string_view text);
// Of "ms", "usec", "µs" and so on, in any case.
std::optional<double> seconds_per(std::string_view unit);

class Match {
 public:
  explicit Match(std::vector<std::string_view> groups) : groups_(std::move(groups)) {}

  std::string_view operator[](size_t group) const { return groups_.at(group); }
  std::string text(size_t group) const { return std::string(groups_.at(group)); }
  // Only one above zero: tools print 0 for what they did not measure.
  std::optional<double> positive(size_t group, double scale = 1) const;
  // From a number, and its unit in the next group.
  std::optional<double> seconds(size_t group) const;
  int count(size_t group) const;

 private:
  std::vector<std::string_view> groups_;
};

// In a pattern, "{n}" stands for a group that holds a number.
class Pattern {
 public:
  explicit Pattern(std::string_view pattern);
  Pattern(Pattern&& other) noexcept;
  ~Pattern();

  bool finds(std::string_view text) const;
  std::optional<Match> find(std::string_view text) const;
  std::vector<Match> find_all(std::string_view text) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

// Hands each line to the first rule whose pattern it holds.
struct LineRule {
  std::string_view pattern;
  std::function<void(const Match&)> take;
};
void apply_rules(const std::vector<std::string_view>& lines, const std::vector<LineRule>& rules);

bool any_line_has(const std::vector<std::string_view>& lines, const Pattern& pattern);

}  // namespace flatout::evidence
