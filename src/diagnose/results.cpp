#include "diagnose/results.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "records/labels.h"

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Result;
using MaybeFinding = std::optional<Finding>;

std::string describe(const records::Agreement& agreement) {
  if (std::isinf(agreement.error)) return "by values that are not finite, or in their sizes";
  return fmt::format(
      "by {:.2g} of their range, where {:.2g} is allowed{}", agreement.error, agreement.tolerance,
      agreement.top1 ? fmt::format(", and {:.0f}% of the best classes agree", 100 * *agreement.top1)
                     : "");
}

MaybeFinding wrong_output(const Result& result, const std::string& label) {
  if (result.is_right()) return std::nullopt;
  const records::Agreement& agreement = *result.with_reference;
  return Finding{
      "wrong-output",
      fmt::format("{} is not ranked: its outputs differ from the CPU reference's {}.", label,
                  describe(agreement)),
      {{"error", agreement.error}, {"tolerance", agreement.tolerance}},
      fmt::format(
          "Try {}real data with --input.{}",
          result.placement.precision == "fp32" ? "" : "--precision fp32, or ",
          std::isinf(agreement.error) ? "" : " If the difference is harmless, raise --tolerance.")};
}

MaybeFinding variant_differs(const Result& result, const std::string& label) {
  if (!result.with_first_model || result.with_first_model->holds()) return std::nullopt;
  const records::Agreement& agreement = *result.with_first_model;
  return Finding{"variant-differs",
                 fmt::format("{} gives other outputs than the first model: they differ {}.", label,
                             describe(agreement)),
                 {{"error", agreement.error}, {"tolerance", agreement.tolerance}},
                 "If it is meant to be the same network, check it on real data with --input before "
                 "you trust its speed."};
}

MaybeFinding software_adapter(const Result& result, const std::string& label) {
  if (result.placement.kind != records::DeviceKind::kSoftware) return std::nullopt;
  return Finding{"software-adapter",
                 fmt::format("{} ran on {}, a software adapter that computes on the CPU.", label,
                             result.placement.device),
                 {},
                 "Its figures say nothing of a GPU. Install the GPU's Vulkan driver."};
}

MaybeFinding other_precision(const Result& result, const std::string& label) {
  const std::string& ran = result.placement.precision;
  // A quantised model stays so, whatever its floats are asked to be.
  if (result.asked_precision.empty() || contains(ran, result.asked_precision) || ran == "int8")
    return std::nullopt;
  return Finding{
      "precision-not-used",
      fmt::format("{} was asked for {}, and {}.", label, result.asked_precision,
                  ran == "unknown" ? "does not tell what it used" : "computed in " + ran),
      {},
      "This engine or device does not convert to it. Export or quantise the model in that "
      "precision, or try another target."};
}

MaybeFinding missed_rate(const Result& result, const std::string& label,
                         const records::Load& load) {
  if (!load.has_rate() || !result.falls_behind(load.items_per_second)) return std::nullopt;
  return Finding{
      "cannot-keep-up",
      fmt::format("{} cannot keep up: it does {} items a second of the {} asked, so its latency "
                  "grows for as long as it runs.",
                  label, format_number(result.items_per_second.value),
                  format_number(load.items_per_second)),
      {{"items_per_second", result.items_per_second.value}, {"rate", load.items_per_second}},
      "Lower --rate, or try more --streams or a larger --batch."};
}

}  // namespace

MaybeFinding fallback(const Result& result, const std::string& label) {
  constexpr size_t kNamed = 3;
  const records::Placement& placement = result.placement;
  if (placement.fallback_layers == 0) return std::nullopt;
  const bool is_dla = contains(result.target, "dla") && !result.target.starts_with("ort");
  const auto& names = placement.fallback_names;
  const auto shown = std::span(names).first(std::min(kNamed, names.size()));
  Finding finding{
      "accelerator-fallback",
      fmt::format(
          "{} runs {} {}{}{}{}{}.", label, counted(placement.fallback_layers, "layer"),
          is_dla ? "on the GPU" : "off its device",
          placement.accelerator_parts == 0
              ? ""
              : fmt::format(", which leaves {} on {}", counted(placement.accelerator_parts, "part"),
                            is_dla ? "the DLA" : "it"),
          shown.empty() ? "" : ": ", fmt::join(shown, ", "),
          names.size() > kNamed ? ", and others" : ""),
      {{"accelerator_parts", placement.accelerator_parts * 1.0},
       {"fallback_layers", placement.fallback_layers * 1.0}},
      "Each crossing waits and copies. Replace those operators, or move them out of the model."};
  if (placement.accelerator_parts == 0) finding.evidence.erase(finding.evidence.begin());
  if (!result.profile) return finding;
  // A copy to the host also waits for the device's earlier work, so it isn't counted.
  double seconds = 0;
  for (const records::Layer& layer : result.profile->layers) {
    // A profile can book a DLA's time to the reformat that follows it.
    const bool is_off_dla = is_dla && layer.device == "GPU" && layer.op != "Reformat";
    if (is_off_dla || layer.device == "CPU" || layer.op == "MemcpyFromHost")
      seconds += layer.seconds;
  }
  if (seconds == 0) return finding;
  const double share = std::min(0.99, seconds / result.profile->call_seconds);
  finding.summary += fmt::format(" {} take {}, or {:.0f}% of a call.",
                                 is_dla ? "They" : "With the copies back they",
                                 format_duration(seconds), 100 * share);
  finding.evidence.emplace_back("fallback_ms", 1e3 * seconds);
  finding.gain = share / (1 - share);
  return finding;
}

records::Findings examine(const records::Results& results, const records::Load& load) {
  const records::Labels labels(results);
  records::Findings findings;
  // A sweep would say the same of each of its rows.
  std::set<std::array<std::string, 4>> said;
  for (const Result& result : results) {
    if (!result.is_measured()) continue;
    const std::string label = labels(result);
    for (const MaybeFinding& finding :
         {wrong_output(result, label), variant_differs(result, label),
          software_adapter(result, label), fallback(result, label), other_precision(result, label),
          missed_rate(result, label, load)}) {
      if (finding &&
          said.insert({finding->id, result.model, result.target, result.asked_precision}).second) {
        findings.push_back(*finding);
      }
    }
  }
  return findings;
}

records::Findings examine(const records::Conditions& conditions) {
  records::Findings findings;
  const double taken = conditions.foreign_cores + conditions.stolen_cores;
  // The system counts its time in hundredths of a second, which a short race must allow for.
  if (conditions.seconds > 0 && taken > conditions.cores * (0.1 + 0.02 / conditions.seconds)) {
    findings.push_back(
        {"busy-machine",
         fmt::format("The machine was busy: {} took {:.1f} of its {} meanwhile, so all figures are "
                     "too low.",
                     conditions.stolen_cores > conditions.foreign_cores ? "other virtual machines"
                                                                        : "other programs",
                     taken, counted(conditions.cores, "core")),
         {{"foreign_cores", conditions.foreign_cores}, {"stolen_cores", conditions.stolen_cores}},
         "Measure again when it is idle. Targets with many threads suffer most."});
  }
  if (conditions.quota_cores && conditions.throttled_periods > 1) {
    findings.push_back(
        {"cpu-throttled",
         fmt::format(
             "The container's quota of {:g} cores ran out {}, and each time stalled a call.",
             *conditions.quota_cores, counted(conditions.throttled_periods, "time")),
         {{"quota_cores", *conditions.quota_cores},
          {"throttled_periods", static_cast<double>(conditions.throttled_periods)}},
         fmt::format("Use at most --threads {}, or raise the quota.",
                     std::max(1.0, std::floor(*conditions.quota_cores)))});
  }
  return findings;
}

}  // namespace flatout::diagnose
