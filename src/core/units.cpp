#include "core/units.h"

#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "core/error.h"

namespace flatout {
namespace {

// The number is NaN if there is none.
std::pair<double, std::string> number_and_unit(std::string_view text) {
  const char* const end = text.data() + text.size();
  double number = NAN;
  std::string unit = lower_case({std::from_chars(text.data(), end, number).ptr, end});
  std::erase(unit, ' ');
  return {std::isfinite(number) ? number : NAN, unit};
}

}  // namespace

int64_t parse_bytes(std::string_view text) {
  const auto [number, unit] = number_and_unit(text);
  double bytes = number;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    bytes *= 1024;
    const bool matches =
        unit == prefix || unit == prefix + "b" || unit == prefix + "i" || unit == prefix + "ib";
    if (matches && bytes >= 1 && bytes < 0x1p60) return static_cast<int64_t>(bytes);
  }
  throw UsageError("'{}' is not an amount of memory such as 512M or 2G", text);
}

int64_t parse_count(std::string_view text, int64_t largest) {
  const char* const end = text.data() + text.size();
  int64_t count = 0;
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > largest) {
    throw UsageError("'{}' is not a whole number from 1 to {}", text, largest);
  }
  return count;
}

Size parse_size(std::string_view text) {
  const size_t times = text.find_first_of("xX");
  const auto height = times == std::string_view::npos ? text : text.substr(times + 1);
  try {
    return {parse_count(height, INT32_MAX), parse_count(text.substr(0, times), INT32_MAX)};
  } catch (const UsageError&) {
    throw UsageError("'{}' is not a size such as 512 or 1024x768", text);
  }
}

double parse_positive(std::string_view text) {
  const auto [number, unit] = number_and_unit(text);
  if (number > 0 && unit.empty()) return number;
  throw UsageError("'{}' is not a number above zero", text);
}

double parse_seconds(std::string_view text) {
  static const std::map<std::string, double> units{{"", 1},     {"us", 1e-6}, {"ms", 1e-3},
                                                   {"s", 1},    {"sec", 1},   {"m", 60},
                                                   {"min", 60}, {"h", 3600}};
  const auto [number, unit] = number_and_unit(text);
  if (number > 0 && number < 1e7 && units.contains(unit)) return number * units.at(unit);
  throw UsageError("'{}' is not a time such as 500ms, 30s or 2min", text);
}

double parse_rate(std::string_view text) {
  std::string number = lower_case(text);
  for (const std::string_view unit : {"/s", "hz", "fps"}) {
    if (number.ends_with(unit)) number.resize(number.size() - unit.size());
  }
  const double rate = parse_positive(number);
  if (rate < 0.01 || rate > 1e8)
    throw UsageError("'{}' is not from 0.01 to 1e8 items a second", text);
  return rate;
}

double parse_time_with_unit(std::string_view text) {
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0) {
    throw UsageError("'{}' needs a unit, as in {}ms", text, text);
  }
  return parse_seconds(text);
}

double parse_share(std::string_view text) {
  const auto [number, unit] = number_and_unit(text);
  if (number >= 0 && unit == "%") return number / 100;
  if (number >= 0 && number < 1 && unit.empty()) return number;
  throw UsageError("'{}' is not a share such as 5% or 0.05", text);
}

std::vector<int64_t> parse_counts(std::string_view text, int64_t largest) {
  constexpr int64_t kShortRange = 8;
  std::set<int64_t> counts;
  for (const std::string& item : split(text, ',')) {
    const size_t dots = item.find("..");
    const int64_t first = parse_count(item.substr(0, dots), largest);
    const int64_t last =
        dots == std::string::npos ? first : parse_count(item.substr(dots + 2), largest);
    if (last < first) throw UsageError("the range '{}' runs backwards", item);
    counts.insert({first, last});
    for (int64_t count = first; last - first < kShortRange && count < last; ++count) {
      counts.insert(count);
    }
    for (int64_t power = 2; power < last; power *= 2) {
      for (const int64_t count : {power, power + power / 2}) {
        if (first < count && count < last) counts.insert(count);
      }
    }
  }
  return {counts.begin(), counts.end()};
}

std::vector<Size> parse_sizes(std::string_view text) {
  std::vector<Size> sizes;
  for (const std::string& item : split(text, ',')) {
    if (!contains(item, "..")) {
      sizes.push_back(parse_size(item));
      continue;
    }
    for (const int64_t side : parse_counts(item, INT32_MAX)) sizes.push_back({side, side});
  }
  return sizes;
}

std::string format_bytes(double bytes) {
  const double megabytes = bytes / kMegabyte;
  if (megabytes < 1) return fmt::format("{:.0f} kB", megabytes * 1024);
  if (megabytes < 1024) return fmt::format("{:.0f} MB", megabytes);
  return fmt::format("{:.1f} GB", megabytes / 1024);
}

std::string format_size(Size size) { return fmt::format("{}x{}", size[kX], size[kY]); }

std::string format_seconds(double seconds) {
  if (seconds < 10) return fmt::format("{:.2f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{:.1f} s", seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string format_number(double number) {
  if (number == 0 || !std::isfinite(number)) return fmt::format("{}", number);
  const int digits = 2 - static_cast<int>(std::floor(std::log10(std::abs(number) * 1.0005)));
  return fmt::format("{:.{}f}", number, std::max(0, digits));
}

std::string format_duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 0.9995e-3) return format_number(seconds * 1e6) + " us";
  return seconds < 0.9995 ? format_number(seconds * 1e3) + " ms" : format_number(seconds) + " s";
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  std::ranges::transform(upper, upper.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return upper;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    std::string piece(text.substr(start, end - start));
    piece.erase(piece.find_last_not_of(" \t\r") + 1);
    pieces.push_back(piece.erase(0, piece.find_first_not_of(" \t")));
    start = end + 1;
  }
  return pieces;
}

}  // namespace flatout
