#pragma once

#include <mutex>

#include "engines/image_runner.h"
#include "engines/shared/dealer.h"

namespace flatout::engines::shared {

// One of several targets that may work on an image.
struct Hand {
  Target target;
  int threads = 1;
  std::unique_ptr<ImageRunner> runner;  // Opened when it is first needed.
  bool has_failed = false;
  Pace pace;
  double done_pixels = 0;
};

// Targets on the CPU work side by side only on cores of their own.
class CoreCount {
 public:
  // The first always has room.
  bool admits(const Target& target, int threads);

 private:
  int taken_ = 0;
};

// The likeliest to be fastest first.
std::vector<Target> in_order_of_promise(std::vector<Target> targets, const graph::Network& network);

// Opens targets for one job, gives them work, and remembers which have failed.
class Crew {
 public:
  Crew(const ImageJob& job, const std::vector<Target>& targets);

  std::vector<Hand>& hands() { return hands_; }
  const std::vector<Hand>& hands() const { return hands_; }
  std::vector<Hand*> side_by_side();
  // For those that are opened from now on: each plans with `share` of what `held_bytes` leave.
  void divide_memory(double held_bytes, double share);

  // Closes all, and forgets the division and the failures that it may have caused.
  void start_afresh();

  // These return whether it succeeded, and throw only Cancelled. Different hands may work at once.
  bool open(Hand& hand);
  bool work(Hand& hand, Rect area, PixelSink& sink);

  // The fastest that is known, or else the first that opens. Throws Error, with the causes, if none
  // is left.
  Hand& best();
  const std::vector<std::string>& failures() const { return failures_; }

 private:
  template <class Work>
  bool attempt(Hand& hand, const Work& work);

  [[noreturn]] void give_up() const;

  graph::Network network_;
  ImageJob job_;
  std::vector<Hand> hands_;
  std::mutex mutex_;
  std::exception_ptr first_failure_;
  std::vector<std::string> failures_;
  std::vector<std::pair<std::string, std::string>> causes_;  // By target.
  double held_bytes_ = 0;
  double share_ = 1;
};

}  // namespace flatout::engines::shared
