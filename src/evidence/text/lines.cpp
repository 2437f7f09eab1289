#include "evidence/text/lines.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <charconv>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/units.h"

namespace flatout::evidence {
namespace {

constexpr size_t kMostLines = 20'000'000;

re2::StringPiece piece_of(std::string_view text) { return {text.data(), text.size()}; }

std::string expanded(std::string_view pattern) {
  std::string text(pattern);
  for (size_t at = 0; (at = text.find("{n}", at)) != std::string::npos;)
    text.replace(at, 3, R"((\d+(?:\.\d*)?(?:[eE][-+]?\d+)?))");
  return text;
}

}  // namespace

struct Pattern::Compiled : RE2 {
  using RE2::RE2;
};

Pattern::Pattern(std::string_view pattern)
    : compiled_(std::make_unique<Compiled>(expanded(pattern), RE2::Latin1)) {
  if (!compiled_->ok()) throw std::logic_error(compiled_->error());
}
Pattern::Pattern(Pattern&& other) noexcept = default;
Pattern::~Pattern() = default;

bool Pattern::finds(std::string_view text) const {
  return RE2::PartialMatch(piece_of(text), *compiled_);
}

std::optional<Match> Pattern::find(std::string_view text) const {
  const int count = compiled_->NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> pieces(count);
  if (!compiled_->Match(piece_of(text), 0, text.size(), RE2::UNANCHORED, pieces.data(), count))
    return std::nullopt;
  std::vector<std::string_view> groups;
  groups.reserve(count);
  for (const re2::StringPiece& piece : pieces) groups.emplace_back(piece.data(), piece.size());
  return Match(std::move(groups));
}

std::vector<Match> Pattern::find_all(std::string_view text) const {
  std::vector<Match> matches;
  while (const auto match = find(text)) {
    const std::string_view whole = (*match)[0];
    if (whole.empty()) break;
    text.remove_prefix(whole.end() - text.begin());
    matches.push_back(*match);
  }
  return matches;
}

std::optional<double> Match::positive(size_t group, double scale) const {
  const double number = number_in(groups_.at(group)).value_or(0) * scale;
  return number > 0 ? std::optional(number) : std::nullopt;
}

std::optional<double> Match::seconds(size_t group) const {
  return positive(group, seconds_per(groups_.at(group + 1)).value_or(0));
}

int Match::count(size_t group) const { return count_in(groups_.at(group)); }

std::vector<std::string_view> plain_lines(std::string& text) {
  static const RE2 colour(R"(\x1b\[[0-9;?]*[a-zA-Z])", RE2::Latin1);
  if (contains(text, "\x1b")) RE2::GlobalReplace(&text, colour, "");
  static const RE2 continuation(R"( [\\^]\r?\n(?:> )?)", RE2::Latin1);
  RE2::GlobalReplace(&text, continuation, " ");
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  std::vector<std::string_view> lines;
  for (std::string_view rest = text; !rest.empty();) {
    if (lines.size() == kMostLines) throw Error("has over {} lines", kMostLines);
    const std::string_view line = rest.substr(0, rest.find(line_end));
    lines.push_back(line.substr(0, line.find_last_not_of('\r') + 1));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return lines;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_sane = number == 0 || (std::abs(number) > 1e-12 && std::abs(number) < 1e19);
  return error == std::errc() && end == text.end() && is_sane ? std::optional(number)
                                                              : std::nullopt;
}

int count_in(std::string_view text) {
  const double number = number_in(text).value_or(0);
  return number > 0 && number <= 1e9 && number == std::floor(number) ? static_cast<int>(number) : 0;
}

std::optional<double> seconds_per(std::string_view unit) {
  static const std::map<std::string, double> units{{"ns", 1e-9},
                                                   {"nsec", 1e-9},
                                                   {"nanosecond", 1e-9},
                                                   {"us", 1e-6},
                                                   {"usec", 1e-6},
                                                   {"microsecond", 1e-6},
                                                   {"\xc2\xb5s", 1e-6},
                                                   {"\xce\xbcs", 1e-6},
                                                   {"\xb5s", 1e-6},
                                                   {"micros", 1e-6},
                                                   {"ms", 1e-3},
                                                   {"msec", 1e-3},
                                                   {"millisecond", 1e-3},
                                                   {"millis", 1e-3},
                                                   {"s", 1},
                                                   {"sec", 1},
                                                   {"second", 1}};
  std::string name = lower_case(unit);
  if (name.ends_with("secs") || name.ends_with("seconds")) name.pop_back();
  const auto entry = units.find(name);
  return entry == units.end() ? std::nullopt : std::optional(entry->second);
}

void apply_rules(const std::vector<std::string_view>& lines, const std::vector<LineRule>& rules) {
  RE2::Set all(RE2::Latin1, RE2::UNANCHORED);
  std::vector<Pattern> patterns;
  for (const LineRule& rule : rules) {
    patterns.emplace_back(rule.pattern);
    all.Add(expanded(rule.pattern), nullptr);
  }
  if (!all.Compile()) throw std::bad_alloc();
  std::vector<int> found;
  for (const std::string_view line : lines) {
    if (!all.Match(piece_of(line), &found)) continue;
    const int first = std::ranges::min(found);
    rules[first].take(patterns[first].find(line).value());
  }
}

bool any_line_has(const std::vector<std::string_view>& lines, const Pattern& pattern) {
  return std::ranges::any_of(lines, std::bind_front(&Pattern::finds, &pattern));
}

}  // namespace flatout::evidence
