#pragma once

#include "core/machine.h"
#include "records/bench_record.h"

namespace flatout::measure {

// Watches what else the machine does while candidates race.
class Observer {
 public:
  // Around each race. `worker_cpu_seconds` is what the workers that still run have used in it.
  void start();
  void stop(double worker_cpu_seconds = 0);
  // Times a fixed piece of arithmetic now and then. Call between rounds, while no worker runs.
  void look();

  records::Conditions conditions() const;

 private:
  struct Reading {
    double clock = 0;
    double own_cpu_seconds = 0;
    ProcessorTime time;
    int64_t throttled_periods = 0;
  };
  static Reading read();

  int cores_ = usable_physical_cores();
  Reading start_;
  Reading total_;
  double last_look_ = 0;
  std::vector<double> yardstick_;
};

}  // namespace flatout::measure
