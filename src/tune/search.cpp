#include "tune/search.h"

#include <cmath>

namespace flatout::tune {
namespace {

using Manner = Trials::Manner;

constexpr double kSecondsAPoint = 0.3;
// Calls shorter than this are mostly fixed cost, so the batch takes long strides.
constexpr double kShortCallSeconds = 300e-6;

int64_t switches_in(const Point& point) { return std::ssize(point.target.others({})); }

void add_new(Points& points, const Point& point) {
  if (std::ranges::count(points, point) == 0) points.push_back(point);
}

bool stalls(const Result& result) {
  const double mean_seconds =
      static_cast<double>(result.batch * result.streams) / result.items_per_second.value;
  return !result.is_under_rate && mean_seconds > 1.3 * result.call_seconds();
}

}  // namespace

void Search::survey() {
  Points points;
  for (const Point& family : space_.families) {
    for (const Point& point : space_.starts(family, demands_)) add_new(points, point);
  }
  // With too little room for all at once, the rest get turns of their own.
  for (size_t left = points.size() + 1; !points.empty() && points.size() < left;) {
    left = points.size();
    trials_.compare(
        points, {demands_.goal, Manner::kSurvey, 0.6 * kSecondsAPoint * static_cast<double>(left)});
    std::erase_if(points, [&](const Point& point) { return trials_.history().contains(point); });
  }
  for (const Point& family : space_.families) {
    const Point start = std::ranges::min(space_.starts(family, demands_), {},
                                         [&](const Point& point) { return merit(point); });
    if (std::isfinite(merit(start).first)) leaders_.push_back({family, start});
  }
  sort_leaders();
}

void Search::climb() {
  constexpr double kNear = 1.2;
  for (Leader& leader : leaders_) {
    const auto [excess, cost] = merit(leader.point);
    const auto [best_excess, best_cost] = merit(leaders_.front().point);
    const bool is_near = cost < kNear * best_cost || excess > 1 || best_excess > 1;
    if (is_near || leaps(leader)) climb(leader);
  }
  sort_leaders();
}

// Denormals, too many threads or too small a batch can each hold a family far back.
bool Search::leaps(Leader& leader) {
  constexpr double kLeap = 1.1;
  Points points = Space::other_switches(leader.family, leader.point);
  std::erase_if(points, [](const Point& point) { return !point.target.option("denormals"); });
  for (const Points& more : {space_.other_threads(leader.family, leader.point, demands_),
                             space_.other_batches(leader.point, 1)}) {
    points.insert(points.end(), more.begin(), more.end());
  }
  const Point before = leader.point;
  return try_moves(leader.point, points, true) &&
         merit(before).second > kLeap * merit(leader.point).second;
}

void Search::climb(Leader& leader) {
  Point& point = leader.point;
  const auto try_batches = [&] {
    const bool is_short = trials_.history().at(point).call_seconds() < kShortCallSeconds;
    return try_moves(point, space_.other_batches(point, is_short ? 4 : 2));
  };
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    while (try_batches()) has_moved = true;
    while (try_moves(point, space_.other_threads(leader.family, point, demands_))) has_moved = true;
    if (has_moved) continue;
    has_moved = try_moves(point, Space::other_switches(leader.family, point), true);
    // Between the strides lie the batches that are no powers of two, in case those are slow.
    if (!has_moved && point.batch > leader.family.batch)
      has_moved = try_moves(point, space_.other_batches(point, 1));
  }
}

bool Search::try_moves(Point& point, const Points& neighbours, bool must_be_sure) {
  Points points{point};
  for (const Point& neighbour : neighbours) {
    if (is_worth_trying(neighbour, point)) add_new(points, neighbour);
  }
  if (points.size() == 1) return false;
  const auto may_lead = [&](const Result& result) {
    return Demands::is_sound(result) && demands_.excess(result, 1) <= 1;
  };
  const Results results =
      trials_.compare(points, {demands_.goal, Manner::kScreen,
                               kSecondsAPoint * static_cast<double>(points.size()), may_lead});
  size_t best = 0;
  for (size_t i = 1; i < points.size(); ++i) {
    if (beats(results[i], results[0], must_be_sure) &&
        (best == 0 || merit(points[i]) < merit(points[best])))
      best = i;
  }
  point = points[best];
  return best > 0;
}

bool Search::is_worth_trying(const Point& neighbour, const Point& from) const {
  if (trials_.history().contains(neighbour) ||
      trials_.start_seconds(neighbour) > trials_.seconds_left() / 2)
    return false;
  if (neighbour.batch <= from.batch) return true;
  for (const auto& [other, result] : trials_.history()) {
    const bool is_alike =
        other.model == neighbour.model && other.target.name() == neighbour.target.name();
    if (is_alike && !result.error.empty() && from.batch < other.batch &&
        other.batch <= neighbour.batch)
      return false;
  }
  // A larger batch is no sooner done.
  return trials_.history().at(from).call_seconds() < demands_.p99_seconds.value_or(INFINITY);
}

bool Search::beats(const Result& challenger, const Result& holder, bool must_be_sure) const {
  if (!Demands::is_sound(challenger)) return false;
  if (!Demands::is_sound(holder)) return !holder.error.empty();
  const double excess = demands_.excess(challenger, 1);
  const double old_excess = demands_.excess(holder, 1);
  if (excess > 1 || old_excess > 1)
    return old_excess > 1 && (excess <= 1 || excess < 0.97 * old_excess);
  const records::Estimate ratio =
      measure::compare(challenger.blocks, holder.blocks, demands_.goal).ratio;
  if (must_be_sure) return ratio.value < 0.8 || (ratio.value < 0.98 && ratio.high < 1);
  return ratio.value < 0.94 || (ratio.value < 0.985 && ratio.high < 1.04);
}

Points Search::choose_finalists() const {
  constexpr size_t kContenders = 3;
  constexpr double kContending = 1.06;
  Points all;
  for (const auto& [point, result] : trials_.history()) {
    if (Demands::is_sound(result)) all.push_back(point);
  }
  std::ranges::sort(all, {}, [&](const Point& point) { return merit(point); });
  // A sweep may have passed the leader since.
  const bool is_passed = merit(all.front()) < std::pair(merit(leaders_.front().point).first,
                                                        0.9 * merit(leaders_.front().point).second);
  Points finalists{is_passed ? all.front() : leaders_.front().point};
  const double bar = kContending * merit(finalists.front()).second;
  for (const Leader& leader : leaders_) {
    if (finalists.size() < kContenders && merit(leader.point).second < 1.1 * bar)
      add_new(finalists, leader.point);
  }
  for (const Point& point : all) {
    // A switch that didn't surely help has had its turn.
    const bool is_plain = switches_in(point) <= switches_in(finalists.front());
    if (finalists.size() < kContenders && is_plain && merit(point).second < bar)
      add_new(finalists, point);
  }
  // In case the tail turns out longer than the search could see.
  for (const double tail : demands_.p99_seconds ? std::vector{1.25, 2.0} : std::vector<double>{}) {
    add_new(finalists,
            std::ranges::min(all, {}, [&](const Point& point) { return merit(point, tail); }));
  }
  if (demands_.load.has_rate()) {
    // Gaps between calls change what threads are worth.
    const Leader& first = leaders_.front();
    for (const Point& point : Space::other_switches(first.family, first.point)) {
      if (point.target.option("spin")) add_new(finalists, point);
    }
  }
  return finalists;
}

void Search::confirm(double seconds) {
  // Those that led may all have failed since.
  if (leaders_.empty() || !best()) return;
  Points points = choose_finalists();
  for (const Leader& leader : leaders_) {
    if (leader.family.model == 0 && !leader.family.target.precision() && space_.allows_defaults)
      add_new(points, Space::defaults(leader.family));
  }
  if (demands_.goal == Goal::kLatency) {
    for (Point& point : points) point.load = demands_.load;
  }
  const Results results = trials_.compare(points, {demands_.goal, Manner::kConfirm, seconds});
  // Without the search's own best among them, they decide nothing.
  if (!results.front().is_measured() && results.front().error.empty()) return;
  for (size_t i = 0; i < points.size(); ++i) {
    if (Demands::is_sound(results[i])) finalists_.push_back(points[i]);
  }
}

std::optional<Point> Search::best() const {
  if (!finalists_.empty()) {
    const auto exact_merit = [&](const Point& point) { return merit(point, std::nullopt); };
    const auto [excess, cost] = exact_merit(std::ranges::min(finalists_, {}, exact_merit));
    // Of those that only noise tells apart, the plainest whose median hides no stalls.
    return std::ranges::min(finalists_, {}, [&, excess = excess, cost = cost](const Point& point) {
      const auto [own_excess, own_cost] = exact_merit(point);
      return std::tuple(own_excess > excess || own_cost > 1.01 * cost,
                        stalls(trials_.history().at(point)), switches_in(point), point.batch,
                        point.target.threads().value_or(INT32_MAX), own_cost);
    });
  }
  std::optional<Point> best;
  for (const auto& [point, result] : trials_.history()) {
    if (Demands::is_sound(result) && !point.load.has_rate() &&
        (!best || merit(point) < merit(*best)))
      best = point;
  }
  return best;
}

std::pair<double, double> Search::merit(const Point& point, std::optional<double> tail) const {
  const auto found = trials_.history().find(point);
  if (found == trials_.history().end() || !Demands::is_sound(found->second))
    return {INFINITY, INFINITY};
  return {std::max(1.0, demands_.excess(found->second, tail)), demands_.cost(found->second)};
}

void Search::sort_leaders() {
  std::ranges::stable_sort(leaders_, {}, [&](const Leader& leader) { return merit(leader.point); });
}

}  // namespace flatout::tune
