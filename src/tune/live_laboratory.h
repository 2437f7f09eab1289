#pragma once

#include <atomic>
#include <map>

#include "measure/contest.h"
#include "tune/laboratory.h"

namespace flatout::tune {

// Trials in real workers, against the clock.
class LiveLaboratory : public Laboratory {
 public:
  struct Setting {
    std::vector<measure::Workload*> workloads;  // By Point::model. The first is the original.
    double deadline = 0;                        // By now_seconds().
    std::optional<double> tolerance;
    measure::OnProgress on_progress;
    double tile_activation_bytes = 0;  // A limit for points that have a tile, as in `run`.
  };
  explicit LiveLaboratory(Setting setting);

  std::unique_ptr<Trial> start(const Point& point) override;
  std::optional<records::Profile> profile(const Point& point) override;
  double seconds_left() const override;
  bool has_room() const override;

  // Whether any trial has got as far as being timed. Thread-safe, as seconds_left() is.
  bool has_result() const { return has_result_; }
  // Of all the time since this was made.
  records::Conditions conditions();

 private:
  class LiveTrial;
  measure::Candidate candidate_for(const Point& point);

  Setting setting_;
  double budget_seconds_;
  std::map<std::pair<size_t, Size>, measure::Workload> resized_;
  measure::Observer observer_;
  int64_t last_bytes_ = 0;
  std::atomic<bool> has_result_ = false;
};

}  // namespace flatout::tune
