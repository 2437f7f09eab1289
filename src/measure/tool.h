#pragma once

#include "engines/tools/tools.h"
#include "measure/workload.h"
#include "records/evidence.h"

namespace flatout::measure {

// A vendor's benchmark program, run anew for each block. All members throw Cancelled or Error.
class Tool {
 public:
  // Builds the engine, unless it is cached or none is needed.
  Tool(const Workload& workload, const engines::Target& target, int64_t batch, Limits limits);

  // For whole seconds. Also fills in what its log tells of the result.
  records::Block run_block(double seconds, records::Result& result);
  void keep_busy(const std::stop_token& stop);
  // What its last run took before the timing.
  double start_seconds() const { return start_seconds_; }

 private:
  struct Outcome {
    records::Run run;
    std::string log;
    double seconds = 0;
    int64_t peak_rss_bytes = 0;
  };

  std::vector<std::string> command_for(int seconds) const;
  Outcome run(const std::vector<std::string>& command, int seconds) const;
  void use_built_engine();

  Limits limits_;
  std::string program_;
  engines::tools::Job job_;
  std::optional<ScratchFolder> scratch_;
  std::optional<records::Run> build_;
  double start_seconds_ = 0;
};

}  // namespace flatout::measure
