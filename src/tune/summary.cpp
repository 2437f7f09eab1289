#include "tune/summary.h"

namespace flatout::tune {
namespace {

// The finalists' figures are fresh, so no luck in the search can outrank them.
Results ranked_results(const Search& search, const Trials& trials, const Demands& demands,
                       const Point& best) {
  Results finalists;
  Results others;
  Results unranked;
  const Points& confirmed = search.finalists().empty() ? Points{best} : search.finalists();
  for (const auto& [point, result] : trials.history()) {
    const bool is_finalist = std::ranges::count(confirmed, point) > 0;
    if (Demands::is_sound(result) && demands.excess(result) <= 1 &&
        (is_finalist || demands.excess(trials.history().at(best)) <= 1)) {
      (is_finalist ? finalists : others).push_back(result);
    } else if (result.is_measured() || !result.error.empty()) {
      unranked.insert(point == best ? unranked.begin() : unranked.end(), result);
    }
  }
  measure::conclude(finalists, demands.goal);
  const auto chosen = std::ranges::find_if(finalists, [&](const Result& result) {
    return result.settings == best.target.text() && result.batch == best.batch &&
           result.model == trials.history().at(best).model;
  });
  if (chosen != finalists.end()) {
    std::swap(chosen->verdict, finalists.front().verdict);
    std::rotate(finalists.begin(), chosen, chosen + 1);
  }
  while (!finalists.empty() && finalists.back().rank > 1) {
    others.push_back(std::move(finalists.back()));
    finalists.pop_back();
  }
  measure::conclude(others, demands.goal);
  for (Result& result : others) {
    const measure::Comparison comparison =
        measure::compare(result.blocks, finalists.front().blocks, demands.goal);
    result.rank = result.rank.value() + static_cast<int>(finalists.size());
    result.cost_over_best = comparison.ratio;
    if (result.verdict == records::Verdict::kBest) {
      result.verdict = comparison.outcome == measure::Comparison::Outcome::kDifferent
                           ? records::Verdict::kSlower
                           : records::Verdict::kUndecided;
    }
  }
  std::ranges::stable_partition(unranked, &Result::is_measured);
  for (const Results* rest : {&others, &unranked})
    finalists.insert(finalists.end(), rest->begin(), rest->end());
  return finalists;
}

std::vector<size_t> frontier_of(const Results& results) {
  constexpr double kWorthwhile = 1.1;
  std::vector<size_t> order;
  for (size_t i = 0; i < results.size(); ++i) {
    if (Demands::is_sound(results[i]) && !results[i].is_under_rate) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](size_t i) { return results[i].call_seconds(); });
  std::vector<size_t> frontier;
  for (const size_t i : order) {
    const double to_beat =
        frontier.empty() ? 0 : kWorthwhile * results[frontier.back()].items_per_second.value;
    if (results[i].items_per_second.value > to_beat) frontier.push_back(i);
  }
  return frontier;
}

}  // namespace

void summarise(const Search& search, const Trials& trials, const Demands& demands,
               records::TuneRecord& record) {
  const std::optional<Point> best = search.best();
  if (!best) {
    for (const auto& [point, result] : trials.history()) record.results.push_back(result);
    return;
  }
  const Result& winner = trials.history().at(*best);
  record.results = ranked_results(search, trials, demands, *best);
  record.unmet_limits = demands.unmet(winner);
  record.frontier = frontier_of(record.results);
  for (const Point& point : search.finalists()) {
    const auto is_default = [&](const Search::Leader& leader) {
      Point defaults = Space::defaults(leader.family);
      defaults.load = point.load;
      return defaults == point && point.model == 0 && !point.target.precision();
    };
    if (std::ranges::none_of(search.leaders(), is_default)) continue;
    const auto ratio = point == *best ? records::Estimate{1, 1, 1}
                                      : measure::compare(trials.history().at(point).blocks,
                                                         winner.blocks, demands.goal)
                                            .ratio;
    record.gains.push_back({point.target.name(), ratio});
  }
}

}  // namespace flatout::tune
