#include "tune/demands.h"

#include <fmt/ranges.h>

namespace flatout::tune {
namespace {

using records::Result;

// Each limit's share that is used, and how to say that it is too much.
std::vector<std::pair<double, std::string>> strains(const Demands& demands, const Result& result,
                                                    std::optional<double> tail) {
  std::vector<std::pair<double, std::string>> all;
  if (demands.p99_seconds) {
    const double seconds =
        tail ? *tail * measure::latency_at(result, 0.9) : measure::latency_at(result, 0.99);
    all.emplace_back(
        seconds / *demands.p99_seconds,
        fmt::format("its {} is {}, over {}", result.p99_seconds ? "p99" : "slowest call",
                    format_duration(seconds), format_duration(*demands.p99_seconds)));
  }
  if (demands.memory_bytes) {
    const auto bytes = static_cast<double>(result.peak_rss_bytes);
    all.emplace_back(bytes / *demands.memory_bytes,
                     fmt::format("it takes {}, over {}", format_bytes(bytes),
                                 format_bytes(*demands.memory_bytes)));
  }
  const double busy = result.busy_cores();
  if (demands.allowed_cores) {
    all.emplace_back(0.9 * busy / *demands.allowed_cores,
                     fmt::format("it uses {:.1f} cores, and this process is given {}", busy,
                                 *demands.allowed_cores));
  }
  if (demands.cores) {
    const int threads =
        result.placement.threads > 0 ? result.placement.threads : demands.untold_threads;
    const double cores = std::max<double>(
        result.placement.kind == records::DeviceKind::kCpu ? threads : 0, 0.9 * busy);
    all.emplace_back(cores / *demands.cores, fmt::format("it uses {:.1f} cores, over {}",
                                                         std::max(cores, busy), *demands.cores));
  }
  if (demands.load.has_rate()) {
    // Without slack a queue never empties. Under the rate itself, the queue tells.
    const double rate = demands.load.items_per_second;
    double share = (result.is_under_rate ? 1 : 1.05) * rate / result.items_per_second.value;
    if (result.is_under_rate && !result.falls_behind(rate)) share = 0;
    all.emplace_back(share, fmt::format("it does {} items a second, too few for {:g}",
                                        format_number(result.items_per_second.value), rate));
  }
  return all;
}

}  // namespace

bool Demands::is_sound(const Result& result) {
  return result.is_measured() && result.is_right() &&
         (!result.with_first_model || result.with_first_model->holds());
}

double Demands::excess(const Result& result, std::optional<double> tail) const {
  double worst = 0;
  for (const auto& [share, words] : strains(*this, result, tail)) worst = std::max(worst, share);
  return worst;
}

std::string Demands::unmet(const Result& result) const {
  std::vector<std::string> missed;
  for (const auto& [share, words] : strains(*this, result, std::nullopt)) {
    if (share > 1) missed.push_back(words);
  }
  return fmt::format("{}", fmt::join(missed, ", and "));
}

}  // namespace flatout::tune
