#pragma once

#include "measure/race.h"
#include "measure/workload.h"

namespace flatout::measure {

// A workload on a target at a batch, with its worker and what is known of it so far. A failure is
// kept in its result; only Cancelled is thrown.
class Candidate {
 public:
  // `asked` is the target as the user gave it. The workload must outlive this.
  Candidate(Workload& workload, std::string asked, engines::Target target, int64_t batch,
            records::Load load);

  Workload& workload() const { return *workload_; }
  const engines::Target& target() const { return target_; }
  records::Result& result() { return result_; }
  const records::Result& result() const { return result_; }

  struct Checks {
    std::optional<double> tolerance;
    Workload* original =
        nullptr;  // Its outputs are compared with this one's too, if it is a variant.
    double check_seconds = 1;
    double warm_up_seconds = 1.5;
  };
  // Starts its worker, checks its outputs and warms it up, which leaves a block in its result
  // unless its calls are very long.
  void open(const Checks& checks);
  bool is_open() const { return worker_ != nullptr; }
  void close() { worker_.reset(); }

  bool lacked_memory() const { return lacked_memory_; }
  // That its worker has used so far.
  double cpu_seconds() const { return cpu_seconds_; }

  // For a race, which replaces the block from its warm-up.
  Runner runner();

 private:
  void check_outputs(const Checks& checks);
  Block run_block(const records::Load& load, double seconds);
  void fail(const Error& error);

  Workload* workload_;
  engines::Target target_;
  records::Load load_;
  records::Result result_;
  std::unique_ptr<Worker> worker_;
  double call_seconds_ = 0;
  double cpu_seconds_ = 0;

  bool lacked_memory_ = false;
};

}  // namespace flatout::measure
