#include "tune/trials.h"

#include "core/error.h"

namespace flatout::tune {
namespace {

constexpr double kLeastRaceSeconds = 5 * measure::kBlockSeconds;

double work_of(const Point& point) {
  return static_cast<double>(point.batch) * (point.tile ? Shape{1, *point.tile}.pixels() : 1);
}

}  // namespace

Results Trials::compare(const Points& points, const Rules& rules) {
  std::erase_if(running_, [&](const auto& entry) {
    return rules.manner == Manner::kConfirm || std::ranges::count(points, entry.first) == 0;
  });
  for (const Point& point : points) {
    if (running_.contains(point) || (history_.contains(point) && !history_[point].error.empty()))
      continue;
    const bool has_time =
        start_seconds(point) + kLeastRaceSeconds * static_cast<double>(running_.size() + 1) <
        seconds_left();
    if (!has_result_ || (has_time && (running_.empty() || laboratory_.has_room()))) start(point);
  }

  std::vector<measure::Runner> runners;
  for (const auto& [point, trial] : running_) {
    Result& result = trial->result();
    std::erase_if(result.blocks, [](const measure::Block& block) { return block.round >= 0; });
    runners.push_back(trial->runner());
    if (rules.may_lead) {
      runners.back().may_lead = [&] {
        measure::summarise(result);
        return rules.may_lead(result);
      };
    }
  }
  const bool is_brief = rules.manner != Manner::kConfirm;
  const auto remember_all = [&] {
    for (const auto& [point, trial] : running_) remember(point, trial->result());
    std::erase_if(running_,
                  [](const auto& entry) { return !entry.second->result().error.empty(); });
  };
  try {
    next_round_ = measure::race(
        runners, {.goal = rules.goal,
                  .budget_seconds = std::max(0.01, std::min(seconds_left(), rules.seconds)),
                  .first_round = next_round_,
                  .is_brief = is_brief,
                  .drops_losers = rules.manner == Manner::kScreen});
  } catch (const Cancelled&) {
    remember_all();
    throw;
  }
  remember_all();

  Results results;
  for (const Point& point : points) {
    const bool is_known =
        running_.contains(point) || (history_.contains(point) && !history_[point].error.empty());
    results.push_back(is_known ? history_[point] : Result{});
  }
  return results;
}

double Trials::start_seconds(const Point& point) const {
  double seconds = 0;
  double nearest = INFINITY;
  for (const auto& [other, took] : start_seconds_) {
    if (other.model != point.model || other.target.name() != point.target.name()) continue;
    const double growth =
        point.tile.has_value() == other.tile.has_value() ? work_of(point) / work_of(other) : 1;
    if (const double distance = std::abs(std::log(growth)); distance < nearest) {
      nearest = distance;
      // Its first call, and the least that are timed.
      const Result& result = history_.at(other);
      seconds =
          took + (result.is_measured() ? result.call_seconds() * std::max(2.0, 3 * growth - 1) : 0);
    }
  }
  return seconds;
}

double Trials::slowest_first_call(const Point& point) const {
  return first_call_seconds_.at(point.target.name());
}

void Trials::start(const Point& point) {
  const double before = laboratory_.seconds_left();
  std::unique_ptr<Trial> trial = laboratory_.start(point);
  start_seconds_[point] = before - laboratory_.seconds_left();
  if (!history_.contains(point) || !trial->result().error.empty()) remember(point, trial->result());
  if (!trial->result().error.empty()) return;
  has_result_ = true;
  first_call_seconds_.emplace(point.target.name(), trial->result().first_call_seconds);
  running_[point] = std::move(trial);
}

void Trials::remember(const Point& point, Result& result) {
  measure::summarise(result);
  if (!history_.contains(point) || !result.blocks.empty() || !result.error.empty())
    history_[point] = result;
}

}  // namespace flatout::tune
