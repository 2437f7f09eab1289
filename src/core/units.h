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

std::string format_bytes(double bytes);
std::string format_size(Size size);
std::string format_seconds(double seconds);
// "1 band", "3 bands".
std::string counted(int64_t count, std::string_view noun);

std::string lower_case(std::string_view text);

}  // namespace flatout
