#pragma once

#include "tune/space.h"
#include "tune/trials.h"

// Finds the best point of a space by climbing from each promising family's likeliest settings, one
// kind of setting at a time, always against the best so far in the same rounds.
namespace flatout::tune {

class Search {
 public:
  Search(Trials& trials, Space space, Demands demands)
      : trials_(trials), space_(std::move(space)), demands_(demands) {}

  // The steps, in order. Each ends early when the trials are out of time.
  void survey();
  void climb();
  // Measures the best few and each engine's defaults afresh, side by side.
  void confirm(double seconds);

  // The best that has been measured so far, or else the nearest to the limits.
  std::optional<Point> best() const;
  // Those that were confirmed; none before that.
  const Points& finalists() const { return finalists_; }
  // The best point of each family that ran, from the best.
  struct Leader {
    Point family;
    Point point;
  };
  const std::vector<Leader>& leaders() const { return leaders_; }
  const Space& space() const { return space_; }

 private:
  void climb(Leader& leader);
  bool leaps(Leader& leader);
  bool try_moves(Point& point, const Points& neighbours, bool must_be_sure = false);
  bool is_worth_trying(const Point& neighbour, const Point& from) const;
  bool beats(const Result& challenger, const Result& holder, bool must_be_sure) const;
  Points choose_finalists() const;
  // Lower is better: any that meets the limits, then the nearest.
  std::pair<double, double> merit(const Point& point, std::optional<double> tail = 1) const;
  void sort_leaders();

  Trials& trials_;
  Space space_;
  Demands demands_;
  std::vector<Leader> leaders_;
  Points finalists_;
};

}  // namespace flatout::tune
