#pragma once

#include <cmath>
#include <map>

#include "tune/demands.h"
#include "tune/laboratory.h"

namespace flatout::tune {

using measure::Goal;
using records::Result;
using records::Results;

// Compares points in a laboratory, and remembers what each gave last.
class Trials {
 public:
  explicit Trials(Laboratory& laboratory) : laboratory_(laboratory) {}

  enum class Manner : uint8_t {
    kScreen,   // Briefly, and without those that are clearly losing.
    kSurvey,   // Briefly, all of them.
    kConfirm,  // In new workers, until the figures are tight.
  };
  struct Rules {
    Goal goal = Goal::kLatency;
    Manner manner = Manner::kSurvey;
    double seconds = 0;
    // Losers are dropped only for losing to one that this allows.
    std::function<bool(const Result&)> may_lead;
  };

  // A result for each point, from this comparison alone. One that there was no time or room to
  // start is neither measured nor failed.
  Results compare(const Points& points, const Rules& rules);

  // From now on, points aren't started in the last `seconds` of the budget.
  void keep_back(double seconds) { reserve_seconds_ = seconds; }
  double seconds_left() const { return laboratory_.seconds_left() - reserve_seconds_; }
  // What starting the point is likely to take, going by those like it.
  double start_seconds(const Point& point) const;

  // That of the first trial on the point's target, which must have had one: drivers keep what they
  // compile, so later trials may not show it.
  double slowest_first_call(const Point& point) const;

  const std::map<Point, Result>& history() const { return history_; }
  Laboratory& laboratory() const { return laboratory_; }
  void stop_all() { running_.clear(); }

 private:
  void start(const Point& point);
  void remember(const Point& point, Result& result);

  Laboratory& laboratory_;
  std::map<Point, std::unique_ptr<Trial>> running_;
  std::map<Point, Result> history_;
  std::map<Point, double> start_seconds_;
  std::map<std::string, double> first_call_seconds_;  // By target's name.
  bool has_result_ = false;
  double reserve_seconds_ = 0;
  int next_round_ = 0;
};

}  // namespace flatout::tune
