#include "diagnose/runs.h"

#include "diagnose/accelerators.h"
#include "diagnose/results.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Result;
using records::Run;
using MaybeFinding = std::optional<Finding>;

MaybeFinding without_timings(const Run& run) {
  const Result& result = run.result;
  if (result.is_measured() || result.profile || run.is_report) return std::nullopt;
  if (result.error.empty() && (run.has_placement || result.placement.fallback_layers > 0))
    return std::nullopt;
  const bool has_cause = !result.error.empty() && result.error != "it failed";
  return Finding{
      "cannot-tell",
      fmt::format("The run on {} has no timings: {}.", result.name(),
                  result.error.empty() ? "its log ends before them" : result.error.substr(0, 200)),
      {},
      has_cause
          ? "Mend that, and run it again."
          : "Run it again, and keep its errors too, by ending the command with: > run.log 2>&1"};
}

MaybeFinding unused_device(const Run& run) {
  const Result& result = run.result;
  if (!run.missed_device.empty()) {
    return Finding{
        "accelerator-unused",
        fmt::format("The run never used {}, though it was asked to: every layer ran on {}.",
                    run.missed_device, result.name()),
        {},
        fmt::format("Its figures say nothing of {}. Check that the board has it, that its driver "
                    "loads, and that it takes the model's precision and operators.",
                    run.missed_device)};
  }
  if (!run.could_pass_for_dla || !result.is_measured()) return std::nullopt;
  return Finding{
      "accelerator-unused",
      "The run never used a DLA: without --useDLACore, trtexec builds for the GPU alone.",
      {},
      "Add --useDLACore=0, with --fp16 or --int8. One process uses one DLA; two need two."};
}

MaybeFinding partly_delegated(const Run& run) {
  const records::Placement& placement = run.result.placement;
  if (placement.fallback_layers > 0) return fallback(run.result, run.result.name());
  if (!run.is_partly_delegated) return std::nullopt;
  return Finding{"accelerator-fallback",
                 fmt::format("{} runs only some of the model, in {}; the log does not say how many "
                             "layers stay on the CPU.",
                             run.result.name(), counted(placement.accelerator_parts, "part")),
                 {{"accelerator_parts", placement.accelerator_parts * 1.0}},
                 "Run it with --enable_op_profiling=true, to see which and what they cost."};
}

MaybeFinding enqueue_bound(const Run& run) {
  // A DLA's enqueue may wait for the DLA.
  if (!run.enqueue_seconds || !run.compute_seconds || contains(run.result.target, "dla") ||
      *run.enqueue_seconds < 0.8 * *run.compute_seconds)
    return std::nullopt;
  return Finding{
      "launch-bound",
      fmt::format("The host can barely launch kernels as fast as the GPU runs them: it takes {} to "
                  "enqueue a query, whose compute time, gaps included, is {}.",
                  format_duration(*run.enqueue_seconds), format_duration(*run.compute_seconds)),
      {{"enqueue_ms", 1e3 * *run.enqueue_seconds}, {"compute_ms", 1e3 * *run.compute_seconds}},
      fmt::format(
          "{} The gain cannot be told from here; if there is none, a layer with "
          "data-dependent shapes makes the host wait.",
          run.uses_cuda_graph ? "Use a larger batch." : "Try --useCudaGraph, or a larger batch."),
      0.2};
}

// trtexec copies for one query while it computes another.
bool hides_copies(const Run& run) {
  return run.compute_seconds.value_or(0) * run.result.items_per_second.value >
         0.9 * static_cast<double>(run.result.batch);
}

MaybeFinding counts_batches(const Run& run) {
  const Result& result = run.result;
  if (!run.queries_per_second || result.batch == 1) return std::nullopt;
  return Finding{
      "throughput-counts-batches",
      fmt::format("trtexec's throughput counts batches: {} qps at batch {} is {} items a second.",
                  format_number(*run.queries_per_second), result.batch,
                  format_number(result.items_per_second.value)),
      {{"queries_per_second", *run.queries_per_second},
       {"batch", static_cast<double>(result.batch)},
       {"items_per_second", result.items_per_second.value}},
      "Compare batch sizes by items a second."};
}

MaybeFinding slows_down(const Run& run) {
  const std::vector<double>& history = run.compute_history;
  const auto fifth = std::ssize(history) / 5;
  if (fifth < 3) return std::nullopt;
  const double early = median_of({history.begin(), history.begin() + fifth});
  const double late = median_of({history.end() - fifth, history.end()});
  if (early <= 0 || late < 1.1 * early) return std::nullopt;
  return Finding{
      "clocks-throttled",
      fmt::format("The device slows down as the run goes on, as it does when heat or a power limit "
                  "lowers its clocks: a query takes {} at first and {} at the end.",
                  format_duration(early), format_duration(late)),
      {{"early_ms", 1e3 * early}, {"late_ms", 1e3 * late}},
      "Confirm it with tegrastats or 'nvidia-smi dmon'; another program would look the same. " +
          ceiling_without(1 - early / late),
      late / early - 1};
}

MaybeFinding reformats(const Run& run) {
  if (!run.result.profile) return std::nullopt;
  const records::Profile& profile = *run.result.profile;
  double seconds = 0;
  for (const records::Layer& layer : profile.layers) {
    // A profile can book a DLA's time to the reformat that follows it.
    if (layer.device == "DLA") return std::nullopt;
    if (layer.op == "Reformat" || layer.op == "Reorder") seconds += layer.seconds;
  }
  const double share = seconds / profile.call_seconds;
  if (!(share > 0.25)) return std::nullopt;
  return Finding{
      "reformat-bound",
      fmt::format("Changing the layout or type of tensors takes {:.0f}% of a call: {} of {}.",
                  100 * share, format_duration(seconds), format_duration(profile.call_seconds)),
      {{"reformat_ms", 1e3 * seconds}, {"call_ms", 1e3 * profile.call_seconds}},
      "Hand the engine its inputs in its own layout and precision, and keep neighbouring layers in "
      "one precision. " +
          ceiling_without(share),
      gain_without(share)};
}

}  // namespace

records::Findings examine(const Run& run) {
  const bool is_measured = run.result.is_measured();
  records::Findings findings;
  for (const MaybeFinding& finding :
       {without_timings(run), unused_device(run), partly_delegated(run), enqueue_bound(run),
        is_measured && !hides_copies(run) ? slow_copies(run.result) : std::nullopt, slows_down(run),
        reformats(run), is_measured ? slow_start(run.result) : std::nullopt, counts_batches(run)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace flatout::diagnose
