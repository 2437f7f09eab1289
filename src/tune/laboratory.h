#pragma once

#include "engines/target.h"
#include "measure/race.h"

// All that a search knows of the world, so that it can be tested on scripted costs.
namespace flatout::tune {

// One setting of everything.
struct Point {
  size_t model = 0;
  engines::Target target;
  int64_t batch = 1;
  std::optional<Size> tile;  // The image input's size, if not the usual one.
  records::Load load;        // Matters only if it has a rate.

  Point with(const std::string& option, const std::string& value) const {
    Point changed = *this;
    changed.target.options[option] = value;
    return changed;
  }
  Point with(const std::string& option, int64_t value) const {
    return with(option, std::to_string(value));
  }
  Point at(int64_t other_batch) const {
    Point changed = *this;
    changed.batch = other_batch;
    return changed;
  }

  auto key() const { return std::tuple(model, target.text(), batch, tile, load.has_rate()); }
  bool operator<(const Point& other) const { return key() < other.key(); }
  bool operator==(const Point& other) const { return key() == other.key(); }
};

using Points = std::vector<Point>;

// A point that has been started. Its result holds the error, if that failed.
class Trial {
 public:
  virtual ~Trial() = default;
  virtual records::Result& result() = 0;
  virtual measure::Runner runner() = 0;
};

class Laboratory {
 public:
  virtual ~Laboratory() = default;
  // These throw Cancelled when the user, or the end of the budget, stops the work.
  virtual std::unique_ptr<Trial> start(const Point& point) = 0;
  virtual std::optional<records::Profile> profile(const Point& point) = 0;

  virtual double seconds_left() const = 0;
  // Whether the memory allows another trial beside those that there are.
  virtual bool has_room() const { return true; }
};

}  // namespace flatout::tune
