#include "diagnose/cliffs.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <ranges>

#include "core/median.h"

namespace flatout::diagnose {
namespace {

using Sizes = std::vector<int64_t>;

constexpr size_t kMostListed = 12;
constexpr double kLeastCliff = 1.18;
// Caches make items dearer by degrees as a sweep goes on. Past its last usual size, only a jump
// counts.
constexpr double kLeastStep = 1.5;

bool has(const Sizes& sorted, int64_t size) { return std::ranges::binary_search(sorted, size); }

double between(const SweepPoint& left, const SweepPoint& right, double work) {
  return std::lerp(left.seconds, right.seconds, (work - left.work) / (right.work - left.work));
}

// The least that any nearby points imply, so that a run of slow ones doesn't hide itself.
double floor_at(const Sweep& sweep, size_t index) {
  constexpr size_t kReach = 4;
  const SweepPoint& point = sweep[index];
  double least = point.seconds;
  for (size_t right = index + 1; right < std::min(sweep.size(), index + kReach + 1); ++right) {
    least = std::min(least, sweep[right].seconds);
  }
  for (size_t left = index - std::min(index, kReach); left < index; ++left) {
    if (left + 1 == index || 2 * sweep[left].work >= point.work) {
      least = std::min(least, sweep[left].seconds * point.work / sweep[left].work);
    }
    for (size_t right = index + 1; right < std::min(sweep.size(), index + kReach + 1); ++right) {
      const bool is_near = right - left == 2 || sweep[right].work <= 4 * sweep[left].work;
      if (is_near) least = std::min(least, between(sweep[left], sweep[right], point.work));
    }
  }
  return least;
}

double ratio_at(const Sweep& sweep, size_t index, const Sizes& slow) {
  return sweep[index].seconds / trend_at(sweep, index, slow);
}

// How far a usual point strays from its neighbours, as a logarithm.
double noise_of(const Sweep& sweep, const Sizes& slow) {
  std::vector<double> strays;
  for (size_t i = 1; i + 1 < sweep.size(); ++i) {
    if (!has(slow, sweep[i].size)) strays.push_back(std::abs(std::log(ratio_at(sweep, i, slow))));
  }
  return strays.empty() ? 0 : 1.48 * median_of(strays);
}

// The usual fixed cost and cost of a unit of work, by Theil and Sen's medians.
std::pair<double, double> fit_line(Sweep sweep, const Sizes& slow) {
  std::erase_if(sweep, [&](const SweepPoint& point) { return has(slow, point.size); });
  std::vector<double> slopes;
  for (size_t i = 0, apart = (sweep.size() + 1) / 2; i + apart < sweep.size(); ++i) {
    slopes.push_back((sweep[i + apart].seconds - sweep[i].seconds) /
                     (sweep[i + apart].work - sweep[i].work));
  }
  const double slope = slopes.empty() ? 0 : std::max(0.0, median_of(slopes));
  std::vector<double> rests;
  for (const SweepPoint& point : std::span(sweep).first((sweep.size() + 1) / 2)) {
    rests.push_back(point.seconds - slope * point.work);
  }
  return {std::max(0.0, median_of(rests)), slope};
}

std::string list_of(const Sizes& sizes) {
  if (sizes.size() <= kMostListed) return fmt::to_string(fmt::join(sizes, ", "));
  return fmt::format("{} and {} more", fmt::join(std::span(sizes).first(kMostListed), ", "),
                     sizes.size() - kMostListed);
}

std::string describe_rule(const records::Cliffs& cliffs) {
  if (cliffs.divisor == 0) return "";
  if (cliffs.divisor == 1)
    return fmt::format(" They are all those measured from {} up.", cliffs.sizes.front());
  return fmt::format(" They are exactly the measured {} of {} from {} up.",
                     cliffs.spares_multiples ? "sizes that are not multiples" : "multiples",
                     cliffs.divisor, cliffs.sizes.front());
}

std::string describe_cure(const Sweep& sweep, const records::Cliffs& cliffs) {
  records::Plan plan{.cliffs = cliffs};
  for (const SweepPoint& point : sweep) plan.call_seconds[point.size] = point.seconds;
  std::vector<std::string> cures;
  for (const int64_t size :
       std::span(cliffs.sizes).first(std::min(kMostListed / 2, cliffs.sizes.size()))) {
    const Sizes calls = plan.calls_for(size);
    if (calls != Sizes{size})
      cures.push_back(fmt::format("{} as {}", size, records::describe_calls(calls)));
  }
  return cures.empty() ? "Avoid those batches."
                       : fmt::format("Pad or split: run {}.", fmt::join(cures, ", "));
}

}  // namespace

Sweep tidied(Sweep sweep) {
  std::ranges::sort(sweep, {},
                    [](const SweepPoint& point) { return std::pair(point.size, point.seconds); });
  const auto repeats = std::ranges::unique(sweep, {}, &SweepPoint::size);
  sweep.erase(repeats.begin(), repeats.end());
  return sweep;
}

double trend_at(const Sweep& sweep, size_t index, const Sizes& slow) {
  const auto is_usual = [&](const SweepPoint& point) { return !has(slow, point.size); };
  const auto at = sweep.begin() + static_cast<int64_t>(index);
  // A run of slow sizes is as long in the sweep as in their list, so its end can be bisected.
  const auto run_length = [&](int64_t step) {
    const auto position = std::ranges::lower_bound(slow, at->size + (step > 0 ? 1 : 0)) -
                          slow.begin() - (step > 0 ? 0 : 1);
    return *std::ranges::partition_point(
        std::views::iota(int64_t{0}, std::ssize(slow) + 1), [&](int64_t offset) {
          const int64_t listed = position + step * offset;
          const int64_t swept = static_cast<int64_t>(index) + step * (offset + 1);
          return Range{0, std::ssize(slow)}.contains(listed) &&
                 Range{0, std::ssize(sweep)}.contains(swept) && slow[listed] == sweep[swept].size;
        });
  };
  const auto left =
      std::find_if(std::make_reverse_iterator(at) + run_length(-1), sweep.rend(), is_usual);
  const auto right = std::find_if(at + 1 + run_length(1), sweep.end(), is_usual);
  if (left == sweep.rend()) return right == sweep.end() ? at->seconds : right->seconds;
  return right == sweep.end() ? left->seconds * at->work / left->work
                              : between(*left, *right, at->work);
}

Sizes outliers(const Sweep& sweep) {
  Sizes slow;
  for (size_t i = 0; i < sweep.size(); ++i) {
    if (sweep[i].seconds > 1.12 * floor_at(sweep, i)) slow.push_back(sweep[i].size);
  }
  // The mildest suspect is cleared first, and then counts as a neighbour of the others.
  while (!slow.empty()) {
    const double least = std::max(kLeastCliff, std::exp(4 * noise_of(sweep, slow)));
    std::vector<std::pair<double, int64_t>> mild;
    bool is_trailing = true;
    for (size_t i = sweep.size(); i-- > 0;) {
      is_trailing &= has(slow, sweep[i].size);
      if (!has(slow, sweep[i].size)) continue;
      const double excess =
          ratio_at(sweep, i, slow) / std::max(least, is_trailing ? kLeastStep : 0);
      if (excess <= 1) mild.emplace_back(excess, sweep[i].size);
    }
    if (mild.empty()) break;
    // Of a great many, several at a time.
    std::ranges::sort(mild);
    Sizes cleared;
    for (size_t i = 0; i <= mild.size() / 32; ++i) cleared.push_back(mild[i].second);
    std::ranges::sort(cleared);
    std::erase_if(slow, [&](int64_t size) { return has(cleared, size); });
  }
  return slow;
}

records::Cliffs rule_for(const Sweep& sweep, Sizes slow) {
  std::ranges::sort(slow);
  records::Cliffs cliffs{slow};
  if (slow.size() < 2) return cliffs;
  int64_t slow_divisor = 0;
  int64_t usual_divisor = 0;
  for (const SweepPoint& point : sweep) {
    int64_t& divisor = has(slow, point.size) ? slow_divisor : usual_divisor;
    if (point.size >= slow.front()) divisor = std::gcd(divisor, point.size);
  }
  if (usual_divisor == 0) return {slow, 1};
  for (const records::Cliffs& rule :
       {records::Cliffs{slow, slow_divisor}, records::Cliffs{slow, usual_divisor, true}}) {
    const auto is_told_right = [&](const SweepPoint& point) {
      return point.size < slow.front() ||
             ((point.size % rule.divisor == 0) != rule.spares_multiples) == has(slow, point.size);
    };
    if (std::ranges::all_of(sweep, is_told_right)) return rule;
  }
  return cliffs;
}

records::Cliffs find_cliffs(const Sweep& sweep) {
  constexpr double kBeyondNoise = 1.6;
  constexpr double kSlight = 1.1;
  if (sweep.size() < 5) return {};
  Sizes slow = outliers(sweep);
  records::Cliffs cliffs = rule_for(sweep, slow);
  if (cliffs.divisor > 1 && !cliffs.spares_multiples) {
    // A rule vouches for the milder cases just below it.
    for (size_t i = sweep.size(); i-- > 0;) {
      if (sweep[i].size >= slow.front() || sweep[i].size % cliffs.divisor != 0) continue;
      if (ratio_at(sweep, i, slow) < kSlight) break;
      slow.insert(slow.begin(), sweep[i].size);
    }
    cliffs.sizes = slow;
  }
  double worst = 0;
  for (size_t i = 0; i < sweep.size(); ++i) {
    if (has(slow, sweep[i].size)) worst = std::max(worst, ratio_at(sweep, i, slow));
  }
  const bool has_pattern = cliffs.divisor > 0 && slow.size() > 2;
  return has_pattern || worst > kBeyondNoise ? cliffs : records::Cliffs{};
}

records::Finding describe_cliffs(const Sweep& sweep, const records::Cliffs& cliffs,
                                 const std::string& label, bool of_tiles,
                                 const std::string& cause) {
  const Sizes& slow = cliffs.sizes;
  std::vector<double> ratios;
  for (size_t i = 0; i < sweep.size(); ++i) {
    if (has(slow, sweep[i].size)) ratios.push_back(ratio_at(sweep, i, slow));
  }
  const auto [least, most] = std::ranges::minmax(ratios);
  const auto [fixed_seconds, unit_seconds] = fit_line(sweep, slow);
  std::string summary =
      fmt::format("Latency jumps at {} {}{}: {} times the trend", of_tiles ? "tile size" : "batch",
                  list_of(slow), label.empty() ? "" : " on " + label,
                  most - least < 0.05 ? fmt::format("{:.1f}", most)
                                      : fmt::format("{:.1f} to {:.1f}", least, most));
  if (!of_tiles)
    summary += fmt::format(" of {} a call and {} an item", format_duration(fixed_seconds),
                           format_duration(unit_seconds));
  summary += "." + describe_rule(cliffs);
  if (!cause.empty()) {
    summary += " " + cause;
  } else if (cliffs.divisor > 1) {
    summary +=
        " Such a rule points to another kernel or layout being chosen, which the layers' kernel "
        "names can confirm.";
  }
  records::Finding finding{
      of_tiles ? "size-cliff" : "batch-cliff",
      summary,
      {{of_tiles ? "sizes" : "batches", std::vector<double>(slow.begin(), slow.end())},
       {"ratios", ratios},
       {"fixed_ms", 1e3 * fixed_seconds},
       {of_tiles ? "pixel_us" : "item_us", 1e6 * unit_seconds}},
      of_tiles ? "Use a tile a little larger or smaller." : describe_cure(sweep, cliffs),
      most - 1};
  if (cliffs.divisor > 0) {
    finding.evidence.emplace_back(cliffs.spares_multiples ? "fast_divisor" : "divisor",
                                  static_cast<double>(cliffs.divisor));
    finding.evidence.emplace_back("from", static_cast<double>(slow.front()));
  }
  return finding;
}

std::string what_changed(const records::Profile& slow, const records::Profile& usual,
                         double work_ratio) {
  std::map<std::string, const records::Layer*> before;
  for (const records::Layer& layer : usual.layers) before[layer.name] = &layer;
  const auto extra = [&](const records::Layer& layer) {
    return layer.seconds -
           (before.contains(layer.name) ? work_ratio * before[layer.name]->seconds : 0);
  };
  if (slow.layers.empty()) return "";
  // A change of kernel explains more than a layer that merely holds others.
  const records::Layer& worst =
      *std::ranges::max_element(slow.layers, {}, [&](const records::Layer& layer) {
        const bool is_changed =
            !before.contains(layer.name) || before[layer.name]->kernel != layer.kernel;
        return extra(layer) * (is_changed ? 4 : 1);
      });
  if (extra(worst) < 0.05 * slow.call_seconds) return "No one layer accounts for it.";
  const std::string cost = format_duration(extra(worst));
  if (!before.contains(worst.name)) {
    return fmt::format("The slow call has a layer of its own, '{}' ({}), which takes {}.",
                       worst.name, worst.kernel, cost);
  }
  const std::string& old_kernel = before[worst.name]->kernel;
  if (old_kernel == worst.kernel) {
    return fmt::format("Layer '{}' keeps its kernel, {}, and takes {} more.", worst.name,
                       worst.kernel, cost);
  }
  return fmt::format("Layer '{}' changes its kernel from {} to {}, and takes {} more.", worst.name,
                     old_kernel, worst.kernel, cost);
}

}  // namespace flatout::diagnose
