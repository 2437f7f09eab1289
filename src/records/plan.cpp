#include "records/plan.h"

#include <fmt/core.h>

#include <cmath>

namespace flatout::records {
namespace {

// A gain under this may be the measurement's noise, and isn't worth the copying.
constexpr double kWorthwhile = 1.08;

using Times = std::map<int64_t, double>;

// Between the measured batches on either side; below them all, that of the least.
double expected_seconds(const Times& times, int64_t batch) {
  const auto above = times.lower_bound(batch);
  if (above == times.end()) return INFINITY;
  if (above->first == batch || above == times.begin()) return above->second;
  const auto below = std::prev(above);
  return std::lerp(
      below->second, above->second,
      static_cast<double>(batch - below->first) / static_cast<double>(above->first - below->first));
}

// Each size of call needs a session of its own, so a route is one size repeated, and one last call.
std::pair<double, std::vector<int64_t>> cheapest_route(const Times& times, int64_t items) {
  std::map<int64_t, Times::const_iterator> fastest_from;
  for (auto entry = times.end(), fastest = std::prev(entry); entry != times.begin();) {
    if ((--entry)->second <= fastest->second) fastest = entry;
    fastest_from[entry->first] = fastest;
  }
  std::tuple<double, int64_t, int64_t, int64_t> best{INFINITY, 0, 0, 0};
  for (const auto& [size, seconds] : times) {
    const int64_t repeats = (items - 1) / size;
    const auto last = fastest_from.lower_bound(items - repeats * size)->second;
    best = std::min(
        best, {static_cast<double>(repeats) * seconds + last->second, repeats, size, last->first});
  }
  const auto [seconds, repeats, size, last] = best;
  std::vector<int64_t> calls(repeats, size);
  calls.push_back(last);
  return {seconds, calls};
}

}  // namespace

std::vector<int64_t> Plan::calls_for(int64_t items) const {
  Times usable = call_seconds;
  std::erase_if(usable, [&](const auto& entry) { return cliffs.covers(entry.first); });
  // One measured batch says nothing of the others.
  if (usable.size() < 2) return {items};
  double direct = cliffs.covers(items) ? INFINITY : expected_seconds(usable, items);
  if (call_seconds.contains(items)) direct = call_seconds.at(items);
  const auto [seconds, calls] = cheapest_route(usable, items);
  return direct <= kWorthwhile * seconds ? std::vector{items} : calls;
}

std::string describe_calls(const std::vector<int64_t>& calls) {
  std::string text;
  for (auto first = calls.begin(); first != calls.end();) {
    const auto end = std::find_if(first, calls.end(), [&](int64_t size) { return size != *first; });
    text += fmt::format("{}{}{}", text.empty() ? "" : "+",
                        end - first > 1 ? fmt::format("{}x", end - first) : "", *first);
    first = end;
  }
  return text;
}

}  // namespace flatout::records
