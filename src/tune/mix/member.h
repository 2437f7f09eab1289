#pragma once

#include "measure/candidate.h"

namespace flatout::tune {

// One of the things that share the machine: a model on a target, or a command.
struct Part {
  std::string name;
  measure::Workload* workload = nullptr;
  engines::Target target;
  int64_t batch = 1;
  std::vector<std::string> command;
  bool is_long_running = false;
  double lead_seconds = 0;
  records::Load load;
  std::optional<double> deadline_seconds;
  measure::Niche niche;

  // From one call to the next; 0 without a rate.
  double period_seconds() const {
    return load.has_rate() ? static_cast<double>(batch) / load.items_per_second : 0;
  }
};

using Parts = std::vector<Part>;

// A part that is ready to run. Each is for one thread at a time, and throws Cancelled or Error.
class Member {
 public:
  virtual ~Member() = default;

  // What is known of it but its timings.
  virtual records::Result description() const = 0;
  // Starts with an empty queue. None if it has no calls to time.
  virtual std::vector<records::Block> measure(double seconds) = 0;
  virtual void keep_busy(const std::stop_token& stop) = 0;
  // From the start of keep_busy until it is at work.
  virtual double lead_seconds() const { return 0; }
};

// A model that can't be opened has the error in its description.
std::unique_ptr<Member> open_member(const Part& part, const measure::Limits& limits,
                                    std::optional<double> tolerance);

// Keeps `processors` busy: with copying inside the nearest cache, or through memory.
std::unique_ptr<Member> make_hog(std::vector<int> processors, bool uses_memory);

}  // namespace flatout::tune
