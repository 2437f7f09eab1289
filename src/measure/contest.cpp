#include "measure/contest.h"

namespace flatout::measure {
namespace {

constexpr size_t kMostWorkers = 48;
// A suspended worker keeps its device's memory, which nothing here can see.
constexpr int64_t kMostOnAccelerators = 6;

}  // namespace

void Contest::run(std::span<Candidate> candidates) {
  const double each = 1 / static_cast<double>(candidates.size());
  for (Candidate& candidate : candidates) {
    if (is_full()) run_heat(opened_share_ - raced_share_);
    report("starting " + candidate.result().target, raced_share_);
    candidate.open({rules_.tolerance, rules_.original});
    if (candidate.lacked_memory() && heat_.size() > 1) {
      run_heat(opened_share_ - raced_share_);
      candidate.open({rules_.tolerance, rules_.original});
    }
    if (candidate.is_open()) heat_.push_back(&candidate);
    opened_share_ += each;
  }
  run_heat(1 - raced_share_);
  for (Candidate& candidate : candidates) candidate.close();
}

bool Contest::is_full() const {
  if (heat_.size() < 2) return false;
  int64_t largest_bytes = 0;
  int64_t on_accelerators = 0;
  for (const Candidate* candidate : heat_) {
    largest_bytes = std::max(largest_bytes, candidate->result().peak_rss_bytes);
    on_accelerators +=
        candidate->result().placement.kind == records::DeviceKind::kAccelerator ? 1 : 0;
  }
  // The next may have twice the batch.
  return heat_.size() >= kMostWorkers || on_accelerators >= kMostOnAccelerators ||
         available_memory_bytes() < 4 * largest_bytes;
}

void Contest::run_heat(double share) {
  double worker_cpu_seconds = 0;
  std::vector<Runner> runners;
  for (Candidate* candidate : heat_) {
    worker_cpu_seconds -= candidate->cpu_seconds();
    runners.push_back(candidate->runner());
  }
  observer_.start();
  next_round_ = race(runners, {.goal = rules_.goal,
                               .budget_seconds = share * rules_.budget_seconds,
                               .first_round = next_round_,
                               .on_round = [&](double spent) {
                                 observer_.look();
                                 report("measuring", raced_share_ + spent * share);
                               }});
  std::vector<Blocks> contenders;
  for (const Candidate* candidate : heat_) {
    worker_cpu_seconds += candidate->cpu_seconds();
    const records::Result& result = candidate->result();
    contenders.push_back(result.is_right() ? Blocks(result.blocks) : Blocks());
  }
  observer_.stop(worker_cpu_seconds);
  raced_share_ += share;

  const std::vector<Standing> standings = rank(contenders, rules_.goal);
  Candidate* best = standings.empty() ? nullptr : heat_[standings.front().index];
  std::erase_if(heat_, [&](Candidate* candidate) {
    if (candidate != best) candidate->close();
    return candidate != best;
  });
}

void Contest::report(std::string_view doing, double done) const {
  if (rules_.on_progress) rules_.on_progress(doing, 0.25 * opened_share_ + 0.75 * done);
}

}  // namespace flatout::measure
