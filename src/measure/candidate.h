#pragma once

#include "measure/race.h"
#include "measure/tool.h"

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
    // Its outputs are compared with this one's too, if it is a variant.
    Workload* original = nullptr;
    double check_seconds = 1;
    double warm_up_seconds = 1.5;
    Niche niche;
  };
  // Starts its worker, checks its outputs and warms it up, which leaves a block in its result
  // unless its calls are very long.
  void open(const Checks& checks);
  bool is_open() const { return worker_ || tool_; }
  void close() {
    worker_.reset();
    tool_.reset();
  }

  bool lacked_memory() const { return lacked_memory_; }
  // That its worker has used so far.
  double cpu_seconds() const { return cpu_seconds_; }

  // For a race, which replaces the block from its warm-up.
  Runner runner();

  // For use beside others. These throw Error too.
  Block run_block(double seconds) { return run_block(load_, seconds); }
  void empty_queue();
  void keep_busy(const std::stop_token& stop);
  // From the start of keep_busy until it is at work.
  double lead_seconds() const { return tool_ ? tool_->start_seconds() : 0; }

 private:
  bool has_own_batch() const;
  void open_tool(const Limits& limits);
  // `inputs` are its own, or those of a model that it is a variant of.
  messages::Call::Reply call_with(const Inputs& inputs, int64_t call);
  void check_outputs(const Checks& checks, const Limits& limits);
  void compare_with(Workload& original, Answers answers, double tolerance);
  Block run_block(const records::Load& load, double seconds);
  void fail(const Error& error);

  Workload* workload_;
  engines::Target target_;
  records::Load load_;
  records::Result result_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Tool> tool_;  // In its place, for a vendor's program.
  double call_seconds_ = 0;
  double cpu_seconds_ = 0;
  bool lacked_memory_ = false;
};

}  // namespace flatout::measure
