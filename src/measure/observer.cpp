#include "measure/observer.h"

#include "core/clock.h"
#include "engines/native/engine.h"
#include "measure/statistics.h"

namespace flatout::measure {

Observer::Reading Observer::read() {
  rusage ended{};
  getrusage(RUSAGE_CHILDREN, &ended);
  double own_seconds = cpu_seconds();
  for (const timeval time : {ended.ru_utime, ended.ru_stime})
    own_seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  return {now_seconds(), own_seconds, processor_time(), read_container_limits().throttled_periods};
}

void Observer::start() { start_ = read(); }

void Observer::stop(double worker_cpu_seconds) {
  const Reading end = read();
  total_.clock += end.clock - start_.clock;
  total_.own_cpu_seconds += worker_cpu_seconds + end.own_cpu_seconds - start_.own_cpu_seconds;
  total_.time.busy_seconds += end.time.busy_seconds - start_.time.busy_seconds;
  total_.time.stolen_seconds += end.time.stolen_seconds - start_.time.stolen_seconds;
  total_.throttled_periods += end.throttled_periods - start_.throttled_periods;
}

void Observer::look() {
  constexpr double kEverySeconds = 0.1;
  if (now_seconds() - last_look_ < kEverySeconds) return;
  yardstick_.push_back(engines::native::measure_flops_per_second(cores_, 0.002));
  last_look_ = now_seconds();
}

records::Conditions Observer::conditions() const {
  records::Conditions conditions{.processor = processor_name(),
                                 .cores = usable_cores(),
                                 .seconds = total_.clock,
                                 .quota_cores = read_container_limits().cores,
                                 .throttled_periods = total_.throttled_periods,
                                 .power = read_power_state()};
  if (total_.clock <= 0 || yardstick_.empty()) return conditions;
  conditions.foreign_cores =
      std::max(0.0, total_.time.busy_seconds - total_.own_cpu_seconds) / total_.clock;
  conditions.stolen_cores = total_.time.stolen_seconds / total_.clock;
  conditions.yardstick_flops_per_second = mean_of(yardstick_);
  return conditions;
}

}  // namespace flatout::measure
