#include "diagnose/board.h"

#include <functional>
#include <ranges>

#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::BoardSample;
using records::Finding;
using MaybeFinding = std::optional<Finding>;
using Samples = std::vector<BoardSample>;

constexpr size_t kLeastSamples = 3;
constexpr double kFullLoad = 0.85;

template <class Test>
Samples those(Samples samples, const Test& is_wanted) {
  std::erase_if(samples, std::not_fn(is_wanted));
  return samples;
}

template <class Figure>
double median_over(const Samples& samples, const Figure& figure) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), figure);
  return median_of(values);
}

// An idle GPU lowers its clock by design, and a busy one takes a moment to raise it.
MaybeFinding throttled(const Samples& samples) {
  const Samples busy = those(samples, [](const auto& sample) {
    // Some boards print no load, and there heat must stand for it.
    return (sample.gpu_load ? sample.gpu_load >= kFullLoad : sample.celsius >= 70) &&
           sample.gpu_mhz > 0;
  });
  const auto top = std::ranges::max_element(busy, {}, &BoardSample::gpu_mhz);
  const Samples slow = those(
      {top, busy.end()}, [&](const auto& sample) { return sample.gpu_mhz < 0.9 * top->gpu_mhz; });
  if (slow.size() < kLeastSamples || 5 * slow.size() < busy.size()) return std::nullopt;
  const double mhz = median_over(slow, &BoardSample::gpu_mhz);
  const double celsius = median_over(slow, &BoardSample::celsius);
  const bool is_hot = celsius >= 80;
  return Finding{"clocks-throttled",
                 fmt::format("The GPU's clock drops under full load, from {:.0f} to {:.0f} MHz, in "
                             "{} of {} samples{}.",
                             top->gpu_mhz, mhz, slow.size(), busy.size(),
                             celsius > 0 ? fmt::format(", at {:.0f} C", celsius) : ""),
                 {{"top_mhz", top->gpu_mhz}, {"throttled_mhz", mhz}, {"celsius", celsius}},
                 (is_hot ? "Cool it better. "
                         : "Check the power supply and 'nvpmodel -q', then run jetson_clocks. ") +
                     ceiling_without(1 - mhz / top->gpu_mhz),
                 top->gpu_mhz / mhz - 1};
}

MaybeFinding host_bound(const Samples& samples) {
  // Before the GPU's first work the program is starting up, and after its last it is done.
  const auto works = [](const BoardSample& sample) { return sample.gpu_load > 0.1; };
  const auto first = std::ranges::find_if(samples, works);
  const Samples steady =
      first == samples.end()
          ? samples
          : Samples(first, std::ranges::find_if(samples | std::views::reverse, works).base());
  const Samples active = those(steady, [](const auto& sample) {
    return sample.gpu_load && (sample.gpu_load > 0.1 || sample.busiest_core_load >= kFullLoad);
  });
  if (active.size() < kLeastSamples) return std::nullopt;
  double load = 0;
  for (const BoardSample& sample : active)
    load += *sample.gpu_load / static_cast<double>(active.size());
  const double core = median_over(active, &BoardSample::busiest_core_load);
  if (load > 0.5 || core < kFullLoad) return std::nullopt;
  return Finding{
      "device-idle",
      fmt::format("The GPU waits for the host: it is {:.0f}% busy while a core is {:.0f}% busy.",
                  100 * load, 100 * core),
      {{"gpu_load", load}, {"busiest_core_load", core}},
      load < 0.01
          ? "Unless the work is on a DLA, check that the program uses the GPU at all."
          : "Move decoding and resizing off that core, or onto more. " + ceiling_without(1 - load),
      gain_without(1 - load)};
}

MaybeFinding bus_bound(const Samples& samples) {
  const Samples full = those(samples, [](const auto& sample) {
    // An idle bus lowers its clock, and then looks full.
    return sample.memory_bus_load >= 0.7 &&
           (sample.gpu_load > 0.3 || sample.busiest_core_load > 0.5);
  });
  if (full.size() < kLeastSamples || 4 * full.size() < samples.size()) return std::nullopt;
  const double load = median_over(full, &BoardSample::memory_bus_load);
  return Finding{"memory-bandwidth",
                 fmt::format("The memory bus, which the cores, GPU and DLAs share, is nearly full: "
                             "{:.0f}% in {} of {} samples.",
                             100 * load, full.size(), samples.size()),
                 {{"bus_load", load}},
                 "More devices will add little. Use a narrower precision, and fix the memory clock "
                 "with jetson_clocks."};
}

MaybeFinding hot_without_clocks(const Samples& samples) {
  const BoardSample& hottest = *std::ranges::max_element(samples, {}, &BoardSample::celsius);
  if (hottest.celsius < 95 || hottest.gpu_mhz > 0) return std::nullopt;
  return Finding{"cannot-tell",
                 fmt::format("The board reaches {:.0f} C, where it may throttle, but the log has "
                             "no GPU clock to tell.",
                             hottest.celsius),
                 {{"celsius", hottest.celsius}},
                 "Run tegrastats with sudo, and it prints the clocks."};
}

MaybeFinding swapping(const Samples& samples) {
  const double used = std::ranges::max(samples, {}, &BoardSample::memory_used).memory_used;
  const double grown = std::ranges::max(samples, {}, &BoardSample::swap_megabytes).swap_megabytes -
                       samples.front().swap_megabytes;
  if (used < 0.9 || grown < 50) return std::nullopt;
  return Finding{
      "swapping",
      fmt::format("The board runs out of memory: {:.0f}% is used, and swap grows by {:.0f} MB.",
                  100 * used, grown),
      {{"memory_used", used}, {"swap_growth_mb", grown}},
      "Use a smaller batch or workspace, or stop other programs."};
}

}  // namespace

records::Findings examine(const records::BoardLog& log) {
  if (log.samples.size() < kLeastSamples) {
    return {{"cannot-tell",
             "So few lines of tegrastats cannot tell how the board behaves under load.",
             {},
             "Record a whole run: sudo tegrastats --interval 200 --logfile FILE"}};
  }
  records::Findings findings;
  for (const auto rule : {throttled, host_bound, bus_bound, swapping, hot_without_clocks}) {
    if (const auto finding = rule(log.samples)) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace flatout::diagnose
