#pragma once

#include <string>
#include <string_view>

#include "core/range.h"

namespace flatout {

// Memory is counted in powers of two everywhere, as the kernel and container limits count it.
inline constexpr int64_t kMegabyte = int64_t{1} << 20;

// "512M", "1.5 GB", "2GiB". Throws UsageError, also for a bare number, whose unit is a guess.
int64_t parse_bytes(std::string_view text);
// "6000x4000" (width first), or "512" for a square. Throws UsageError.
Size parse_size(std::string_view text);
// A whole number from 1 to `largest`. Throws UsageError.
int64_t parse_count(std::string_view text, int64_t largest);

// A number above zero, such as "0.5" or "1e-3". Throws UsageError.
double parse_positive(std::string_view text);
// "30s", "500 ms", "2min"; a bare number is seconds. Throws UsageError.
double parse_seconds(std::string_view text);
// The same, for where a bare number might be milliseconds.
double parse_time_with_unit(std::string_view text);
// "20", "20Hz", "30fps". Throws UsageError.
double parse_rate(std::string_view text);
// "5%" or "0.05". Throws UsageError, also for a bare number of 1 or more, whose meaning is a guess.
double parse_share(std::string_view text);
// "4", "1,2,4" or "1..4096", or a list of those, in rising order. Of a range with over eight values
// come its ends, and the powers of two and their halfway points between them. Throws UsageError.
std::vector<int64_t> parse_counts(std::string_view text, int64_t largest);

// A list of sizes, and of ranges of squares' sides. Throws UsageError.
std::vector<Size> parse_sizes(std::string_view text);

std::string format_bytes(double bytes);
std::string format_size(Size size);
std::string format_seconds(double seconds);
// With three digits, down to microseconds: "4.21 ms".
std::string format_duration(double seconds);
// With three digits and no exponent: "0.0421", "42.1", "42100".
std::string format_number(double number);
// "1 band", "3 bands".
std::string counted(int64_t count, std::string_view noun);

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
// The pieces between separators, without the spaces around them. Empty ones are kept.
std::vector<std::string> split(std::string_view text, char separator);
inline bool contains(std::string_view text, std::string_view part) { return text.contains(part); }

}  // namespace flatout
