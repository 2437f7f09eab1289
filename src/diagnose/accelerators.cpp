#include "diagnose/accelerators.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Result;
using records::Results;

template <class Test>
const Result* soonest(const Results& results, const Test& is_wanted) {
  const Result* best = nullptr;
  for (const Result& result : results) {
    if (result.is_measured() && is_wanted(result) &&
        (best == nullptr || result.call_seconds() < best->call_seconds()))
      best = &result;
  }
  return best;
}

const Result* at_batch(const Results& results, int64_t batch) {
  return soonest(results, [&](const Result& result) { return result.batch == batch; });
}

std::pair<int64_t, int64_t> batch_range(const Results& results) {
  std::pair<int64_t, int64_t> range{INT64_MAX, 0};
  for (const Result& result : results) {
    if (result.is_measured())
      range = {std::min(range.first, result.batch), std::max(range.second, result.batch)};
  }
  return range;
}

std::string on_threads(const Result& result) {
  return result.placement.threads > 0 ? " on " + counted(result.placement.threads, "thread") : "";
}

void add_break_even(const Results& accelerator, const Results& cpu, Finding& finding) {
  const auto device = call_cost(accelerator);
  const auto host = call_cost(cpu);
  if (!device || !host) return;
  finding.summary +=
      fmt::format(" It costs {} a call and {} an item, against the CPU's {} an item, so ",
                  format_duration(device->fixed_seconds), format_duration(device->item_seconds),
                  format_duration(host->item_seconds));
  finding.evidence.insert(finding.evidence.end(), {{"fixed_ms", 1e3 * device->fixed_seconds},
                                                   {"item_ms", 1e3 * device->item_seconds}});
  if (device->item_seconds >= host->item_seconds) {
    finding.summary += "no batch makes up for it.";
    return;
  }
  const double batch = std::ceil((device->fixed_seconds - host->fixed_seconds) /
                                 (host->item_seconds - device->item_seconds));
  finding.summary += fmt::format("it breaks even at about batch {:.0f}.", batch);
  finding.evidence.emplace_back("break_even_batch", batch);
}

void add_both(const Result& device, const Result& host, const Results& cpu, Finding& finding) {
  const auto rate = [](const Result& result) {
    return static_cast<double>(result.batch) / result.call_seconds();
  };
  finding.advice = fmt::format(
      "Use {}{}.", host.name(),
      host.placement.threads > 0 ? " with " + counted(host.placement.threads, "thread") : "");
  if (device.placement.kind == records::DeviceKind::kSoftware) return;
  finding.advice += fmt::format(
      " Or use {} to free the cores, or both: at most {} items a second instead of {}",
      device.name(), format_number(rate(device) + rate(host)), format_number(rate(host)));
  finding.evidence.emplace_back("both_ceiling_per_second", rate(device) + rate(host));
  const Result* one_fewer = soonest(cpu, [&](const Result& result) {
    return result.batch == host.batch && result.placement.threads == host.placement.threads - 1;
  });
  if (one_fewer != nullptr && host.placement.threads > 1) {
    finding.advice +=
        fmt::format(" ({} if it needs a core)", format_number(rate(device) + rate(*one_fewer)));
    finding.evidence.emplace_back("both_less_a_core_per_second", rate(device) + rate(*one_fewer));
  }
  finding.advice += ", which is a ceiling until it is measured.";
}

}  // namespace

std::optional<CallCost> call_cost(const Results& results) {
  const auto [least, most] = batch_range(results);
  if (least >= most) return std::nullopt;
  const double small = at_batch(results, least)->call_seconds();
  const double item = std::clamp(
      (at_batch(results, most)->call_seconds() - small) / static_cast<double>(most - least), 0.0,
      small / static_cast<double>(least));
  return CallCost{small - item * static_cast<double>(least), item};
}

std::optional<Finding> slower_than_cpu(const Results& accelerator, const Results& cpu) {
  const Result* device = at_batch(accelerator, batch_range(accelerator).first);
  const Result* host = device == nullptr ? nullptr : at_batch(cpu, device->batch);
  if (host == nullptr || device->call_seconds() < 1.05 * host->call_seconds()) return std::nullopt;
  const double ratio = device->call_seconds() / host->call_seconds();
  int beaten_threads = 0;
  for (const Result& result : cpu) {
    const bool is_beaten = result.is_measured() && result.batch == device->batch &&
                           result.call_seconds() > device->call_seconds();
    if (is_beaten && result.placement.threads < host->placement.threads)
      beaten_threads = std::max(beaten_threads, result.placement.threads);
  }
  Finding finding{
      "accelerator-slower-than-cpu",
      fmt::format(
          "{} is slower than the CPU: a call takes {}, against {}{}{}.", device->name(),
          format_duration(device->call_seconds()), format_duration(host->call_seconds()),
          on_threads(*host),
          beaten_threads > 0 ? ", so it beats only " + counted(beaten_threads, "thread") : ""),
      {{"accelerator_ms", 1e3 * device->call_seconds()},
       {"cpu_ms", 1e3 * host->call_seconds()},
       {"ratio", ratio},
       {"beats_threads", beaten_threads * 1.0}},
      "",
      ratio - 1};
  add_break_even(accelerator, cpu, finding);
  add_both(*device, *host, cpu, finding);
  return finding;
}

std::optional<Finding> faster_than_cpu(const Result& device, const Results& cpu) {
  const Result* host = at_batch(cpu, device.batch);
  if (host == nullptr || device.call_seconds() > 0.95 * host->call_seconds()) return std::nullopt;
  const auto start_of = [](const Result& result) {
    return result.load_seconds + result.compile_seconds +
           std::max(0.0, result.first_call_seconds - result.call_seconds());
  };
  const double extra = start_of(device) - start_of(*host);
  if (extra < 1) return std::nullopt;
  const double calls = std::ceil(extra / (host->call_seconds() - device.call_seconds()));
  return Finding{
      "slow-start-up",
      fmt::format(
          "{} is faster than the CPU{}, at {} a call against {}, but only after {} of loading "
          "and compiling. That pays off after {:.0f} calls.",
          device.name(), on_threads(*host), format_duration(device.call_seconds()),
          format_duration(host->call_seconds()), format_duration(start_of(device)), calls),
      {{"accelerator_ms", 1e3 * device.call_seconds()},
       {"cpu_ms", 1e3 * host->call_seconds()},
       {"load_ms", 1e3 * device.load_seconds},
       {"start_up_ms", 1e3 * start_of(device)},
       {"break_even_calls", calls}},
      "Use it in a process that stays up, or have the engine cache what it compiles.",
      host->call_seconds() / device.call_seconds() - 1};
}

std::optional<Finding> fixed_cost(const Results& results) {
  const auto cost = call_cost(results);
  if (!cost) return std::nullopt;
  const auto [least, most] = batch_range(results);
  const Result& small = *at_batch(results, least);
  const double share = cost->fixed_seconds / small.call_seconds();
  const double gain = small.call_seconds() / static_cast<double>(least) /
                      (at_batch(results, most)->call_seconds() / static_cast<double>(most));
  if (share < 0.4) return std::nullopt;
  return Finding{
      "fixed-cost",
      fmt::format(
          "{:.0f}% of a call to {} at batch {} is a fixed cost, {}; each item adds only {}.",
          100 * share, small.name(), least, format_duration(cost->fixed_seconds),
          format_duration(cost->item_seconds)),
      {{"fixed_ms", 1e3 * cost->fixed_seconds},
       {"item_ms", 1e3 * cost->item_seconds},
       {"fixed_share", share}},
      fmt::format("Gather items if they can wait: batch {} does {:.1f} times as many a second.",
                  most, gain),
      gain - 1};
}

std::optional<Finding> slow_copies(const Result& result) {
  const double seconds =
      result.copies.in_seconds.value_or(0) + result.copies.out_seconds.value_or(0);
  const double share = std::min(0.99, seconds / result.call_seconds());
  if (share < 0.2) return std::nullopt;
  return Finding{
      "copy-bound",
      fmt::format("{} spends {:.0f}% of a call copying to and from its device: {} of {}.",
                  result.name(), 100 * share, format_duration(seconds),
                  format_duration(result.call_seconds())),
      {{"copy_ms", 1e3 * seconds}, {"call_ms", 1e3 * result.call_seconds()}},
      "Send bytes instead of floats, reduce the outputs inside the model, or overlap calls on two "
      "streams. " +
          ceiling_without(share),
      gain_without(share)};
}

std::optional<Finding> slow_start(const Result& result) {
  const double extra = result.first_call_seconds - result.call_seconds();
  if (extra < 0.1 || (extra < 10 * result.call_seconds() && extra < 5)) return std::nullopt;
  // Fresh memory pages alone slow a CPU's first call a good deal.
  if (result.placement.kind == records::DeviceKind::kCpu && extra < 1) return std::nullopt;
  return Finding{
      "slow-first-call",
      fmt::format("{} compiles in its first call, which takes {}; later ones take {}.",
                  result.name(), format_duration(result.first_call_seconds),
                  format_duration(result.call_seconds())),
      {{"first_call_ms", 1e3 * result.first_call_seconds},
       {"call_ms", 1e3 * result.call_seconds()}},
      "Make one call at start-up, keep the shapes fixed, and leave that call out of any timing."};
}

std::optional<Finding> variant_slower(const Result& variant, const Result& original,
                                      std::string_view precision) {
  const double ratio = variant.call_seconds() / original.call_seconds();
  if (ratio < 1.08) return std::nullopt;
  const bool is_widened = !contains(variant.placement.precision, precision);
  return Finding{
      "variant-slower",
      fmt::format("The {} model {} is slower on {} than in {}: {} against {}{}.", precision,
                  std::filesystem::path(variant.model).filename().string(), variant.name(),
                  original.placement.precision, format_duration(variant.call_seconds()),
                  format_duration(original.call_seconds()),
                  is_widened ? ", because the engine converts it and computes in " +
                                   variant.placement.precision
                             : ""),
      {{"variant_ms", 1e3 * variant.call_seconds()},
       {"original_ms", 1e3 * original.call_seconds()}},
      fmt::format("Use {} on this target; 'bench --profile' shows what the conversions cost.",
                  original.placement.precision),
      ratio - 1};
}

}  // namespace flatout::diagnose
