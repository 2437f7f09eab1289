#include "core/units.h"

#include <charconv>
#include <cmath>

#include "core/error.h"

namespace flatout {

int64_t parse_bytes(std::string_view text) {
  const char* const end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string unit = lower_case({parsed.ptr, end});
  std::erase(unit, ' ');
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

}  // namespace flatout
