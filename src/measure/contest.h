#pragma once

#include "measure/candidate.h"
#include "measure/observer.h"

namespace flatout::measure {

// What is going on, and the share of all the work that is done.
using OnProgress = std::function<void(std::string_view doing, double done)>;

// Opens candidates and races them: all together where the memory allows, else in heats, each with
// the best so far.
class Contest {
 public:
  struct Rules {
    Goal goal = Goal::kThroughput;
    double budget_seconds = 0;
    std::optional<double> tolerance;
    Workload* original = nullptr;  // That the others may be variants of.
    OnProgress on_progress;
  };
  explicit Contest(Rules rules) : rules_(std::move(rules)) {}

  // Leaves the figures in the candidates' results, also when it throws Cancelled.
  void run(std::span<Candidate> candidates);
  records::Conditions conditions() const { return observer_.conditions(); }

 private:
  bool is_full() const;
  void run_heat(double share);
  void report(std::string_view doing, double done) const;

  Rules rules_;
  Observer observer_;
  std::vector<Candidate*> heat_;
  double opened_share_ = 0;
  double raced_share_ = 0;
  int next_round_ = 0;
};

}  // namespace flatout::measure
