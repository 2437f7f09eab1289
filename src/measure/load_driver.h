#pragma once

#include <mutex>
#include <random>

#include "engines/session.h"
#include "records/result.h"

namespace flatout::measure {

// Calls sessions in one pattern, a block at a time, and times the calls.
class LoadDriver {
 public:
  // The sessions have their inputs, and outlive this.
  LoadDriver(const engines::Sessions& sessions, records::Load load, int64_t batch,
             double usual_call_seconds = 0, std::stop_token stop = {});

  // At least one call on each stream, or under a rate on one. Throws what a session throws, or
  // Cancelled if it is stopped while it waits.
  records::Block run_block(double seconds);

 private:
  struct Tally;

  void lead_in(engines::Session& session, Tally& tally, double seconds) const;
  void run_back_to_back(engines::Session& session, Tally& tally, double seconds);
  void run_on_schedule(engines::Session& session, Tally& tally);
  std::optional<double> take_arrival();
  double next_gap();

  const engines::Sessions& sessions_;
  records::Load load_;
  int64_t batch_;
  double usual_call_seconds_;
  std::stop_token stop_;
  std::atomic<size_t> streams_timing_{0};

  // The schedule stands still between blocks, so a queue that has built up is still there.
  std::mutex schedule_mutex_;
  std::mt19937_64 random_{1};  // NOLINT(*-msc51-cpp): all candidates get the same arrivals.
  double lag_seconds_ = 0;     // How long ago the next call should have started.
  double next_arrival_ = 0;
  double first_arrival_ = 0;
  double deadline_ = 0;
  std::optional<double> first_idle_;
};

}  // namespace flatout::measure
