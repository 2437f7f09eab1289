#include "tune/size_sweep.h"

#include <set>

namespace flatout::tune {
namespace {

using diagnose::Sweep;
using diagnose::SweepPoint;
using Sizes = std::vector<int64_t>;

constexpr size_t kHeat = 6;
constexpr double kStillSlow = 1.15;

}  // namespace

void SizeSweep::run(const Sizes& sizes, bool probes_neighbours) {
  std::set<int64_t> all(sizes.begin(), sizes.end());
  for (const int64_t size : probes_neighbours ? sizes : Sizes{}) {
    if (size >= 8 * unit_) all.insert(size + (size == sizes.back() ? -unit_ : unit_));
  }
  add({all.begin(), all.end()});
  confirm(diagnose::outliers(sweep_));
  if (probes_neighbours) narrow_rule();
  if (!cliffs_.sizes.empty()) compare_layers();
}

std::optional<records::Finding> SizeSweep::finding() const {
  if (cliffs_.sizes.empty()) return std::nullopt;
  return diagnose::describe_cliffs(sweep_, cliffs_, point_.target.name(), point_.tile.has_value(),
                                   cause_);
}

Point SizeSweep::point_at(int64_t size) const {
  Point point = point_;
  if (!point.tile) return point.at(size);
  point.tile = {size, size};
  return point;
}

Sweep SizeSweep::measure(const Sizes& sizes, Trials::Manner manner) {
  Points points;
  for (const int64_t size : sizes) points.push_back(point_at(size));
  const double seconds_each = manner == Trials::Manner::kSurvey ? 0.15 : 0.3;
  const Results results = trials_.compare(
      points, {Goal::kLatency, manner, seconds_each * static_cast<double>(points.size())});
  Sweep sweep;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!Demands::is_sound(results[i])) continue;
    const auto size = static_cast<double>(sizes[i]);
    sweep.push_back({sizes[i], point_.tile ? size * size : size, results[i].call_seconds(),
                     measure::cost_of(results[i].blocks, Goal::kLatency).spread()});
  }
  return diagnose::tidied(sweep);
}

void SizeSweep::add(const Sizes& sizes) {
  for (const Range heat : cut({0, std::ssize(sizes)}, kHeat)) {
    const Sweep measured =
        measure({sizes.begin() + heat.begin, sizes.begin() + heat.end}, Trials::Manner::kSurvey);
    sweep_.insert(sweep_.end(), measured.begin(), measured.end());
  }
  sweep_ = diagnose::tidied(sweep_);
}

Sizes SizeSweep::usual_neighbours(int64_t size, const Sizes& slow) const {
  Sizes neighbours;
  for (const SweepPoint& point : sweep_) {
    if (point.size == size || std::ranges::count(slow, point.size) > 0) continue;
    if (point.size < size) neighbours.clear();
    neighbours.push_back(point.size);
    if (point.size > size) break;
  }
  return neighbours;
}

void SizeSweep::confirm(const Sizes& suspects) {
  Sizes slow = cliffs_.sizes;
  Sizes doubted = slow;
  doubted.insert(doubted.end(), suspects.begin(), suspects.end());
  std::ranges::sort(doubted);
  for (const int64_t suspect : suspects) {
    Sizes sizes = usual_neighbours(suspect, doubted);
    sizes.push_back(suspect);
    const Sweep again = measure(sizes, Trials::Manner::kConfirm);
    const auto index_in = [&](const Sweep& sweep) {
      return static_cast<size_t>(std::ranges::find(sweep, suspect, &SweepPoint::size) -
                                 sweep.begin());
    };
    if (again.size() < sizes.size()) {
      // What couldn't be measured again counts for neither side.
      sweep_.erase(sweep_.begin() + static_cast<int64_t>(index_in(sweep_)));
      continue;
    }
    const double ratio =
        again[index_in(again)].seconds / diagnose::trend_at(again, index_in(again), {});
    sweep_[index_in(sweep_)].seconds =
        ratio * diagnose::trend_at(sweep_, index_in(sweep_), doubted);
    const double noise = std::ranges::max(again, {}, &SweepPoint::spread).spread;
    if (ratio > std::max(kStillSlow, 1 + 2.5 * noise)) slow.push_back(suspect);
  }
  cliffs_ = diagnose::rule_for(sweep_, slow);
}

// A sweep's round sizes share a larger divisor than the true one. Odd multiples of its half tell.
void SizeSweep::narrow_rule() {
  while (cliffs_.divisor > 0 && cliffs_.divisor % (2 * unit_) == 0 && !cliffs_.spares_multiples) {
    const int64_t divisor = cliffs_.divisor;
    const int64_t probe = cliffs_.sizes[(cliffs_.sizes.size() - 1) / 2] + divisor / 2;
    if (std::ranges::count(sweep_, probe, &SweepPoint::size) > 0) return;
    add({probe});
    if (std::ranges::count(sweep_, probe, &SweepPoint::size) > 0) confirm({probe});
    if (cliffs_.divisor == divisor) return;
  }
}

void SizeSweep::compare_layers() {
  const int64_t slow = cliffs_.sizes[(cliffs_.sizes.size() - 1) / 2];
  const Sizes neighbours = usual_neighbours(slow, cliffs_.sizes);
  if (neighbours.empty() || trials_.seconds_left() < 3 * trials_.start_seconds(point_at(slow)))
    return;
  const int64_t usual =
      std::ranges::min(neighbours, {}, [&](int64_t size) { return std::abs(size - slow); });
  trials_.stop_all();
  const auto slow_layers = trials_.laboratory().profile(point_at(slow));
  const auto usual_layers = trials_.laboratory().profile(point_at(usual));
  const double ratio = static_cast<double>(slow) / static_cast<double>(usual);
  if (slow_layers && usual_layers) {
    cause_ =
        diagnose::what_changed(*slow_layers, *usual_layers, point_.tile ? ratio * ratio : ratio);
  }
}

}  // namespace flatout::tune
