#include "diagnose/series.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "diagnose/accelerators.h"
#include "diagnose/cliffs.h"
#include "diagnose/threads.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Findings;
using records::Result;
using records::Results;
using records::Run;
using Runs = std::vector<const Run*>;

template <class Key>
std::vector<Runs> grouped(const Runs& runs, const Key& key_of) {
  std::map<std::string, size_t> places;
  std::vector<Runs> groups;
  for (const Run* run : runs) {
    const auto [place, is_new] = places.try_emplace(key_of(*run), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(run);
  }
  return groups;
}

// All but its batch and threads.
std::string setup_of(const Run& run) {
  return fmt::format("{}\n{}\n{}\n{}", run.result.target, run.result.placement.precision,
                     run.result.streams, run.options);
}
std::string with_threads(const Run& run) {
  return fmt::format("{} {}", setup_of(run), run.result.placement.threads);
}
std::string with_batch(const Run& run) {
  return fmt::format("{} {}", setup_of(run), run.result.batch);
}

double seconds_of(const Run* run) { return run->result.call_seconds(); }
bool is_on_cpu(const Run* run) { return run->result.placement.kind == records::DeviceKind::kCpu; }

Runs without_repeats(const Runs& runs) {
  Runs medians;
  for (Runs& repeats :
       grouped(runs, [](const Run& run) { return with_threads(run) + with_batch(run); })) {
    std::ranges::stable_sort(repeats, {}, seconds_of);
    medians.push_back(repeats[(repeats.size() - 1) / 2]);
  }
  return medians;
}

// With several calls in flight, a latency says little; they are compared by their rates.
double compared_seconds(const Run* run) {
  const Result& result = run->result;
  return result.streams > 1 ? static_cast<double>(result.batch) / result.items_per_second.value
                            : result.call_seconds();
}

Results results_of(const Runs& runs) {
  Results results;
  for (const Run* run : runs) results.emplace_back(run->result).p50_seconds = compared_seconds(run);
  return results;
}

std::string kernel_change(const Runs& series, const records::Cliffs& cliffs) {
  const auto profiled = [&](bool is_slow) {
    Runs found;
    std::ranges::copy_if(series, std::back_inserter(found), [&](const Run* run) {
      return run->result.profile && cliffs.covers(run->result.batch) == is_slow;
    });
    return found;
  };
  const Runs slow = profiled(true);
  const Runs usual = profiled(false);
  if (slow.empty() || usual.empty()) return "";
  const Result& odd = slow.front()->result;
  const Result& near = std::ranges::min(usual, {}, [&](const Run* run) {
                         return std::abs(run->result.batch - odd.batch);
                       })->result;
  return what_changed(*odd.profile, *near.profile,
                      static_cast<double>(odd.batch) / static_cast<double>(near.batch));
}

void find_batch_cliffs(const Runs& runs, Findings& findings) {
  for (const Runs& series : grouped(runs, with_threads)) {
    Sweep sweep;
    for (const Result& result : results_of(series))
      sweep.push_back({result.batch, static_cast<double>(result.batch), result.call_seconds()});
    sweep = tidied(sweep);
    if (const records::Cliffs cliffs = find_cliffs(sweep); !cliffs.sizes.empty())
      findings.push_back(describe_cliffs(sweep, cliffs, series.front()->result.name(), false,
                                         kernel_change(series, cliffs)));
  }
}

void find_thread_scaling(const Runs& cpu, Findings& findings) {
  // Of each setup, the smallest batch that has several thread counts.
  for (Runs& setup : grouped(cpu, setup_of)) {
    std::ranges::stable_sort(setup, {}, [](const Run* run) { return run->result.batch; });
    for (const Runs& series : grouped(setup, with_batch)) {
      const auto scaling = thread_scaling(results_of(series));
      if (!scaling) continue;
      findings.push_back(scaling->finding);
      break;
    }
  }
}

Finding parts_unknown(const Run& device) {
  return {
      "cannot-tell",
      fmt::format(
          "These figures cannot tell how much of {}'s time is its own computing, and how much is "
          "first-run compilation, a fixed cost a call, copies or layers that fall back.{}",
          device.result.name(),
          device.driver_warning.empty() ? "" : " In its log, " + device.driver_warning + "."),
      {},
      std::string("'flatout tune MODEL' separates them by experiment.") +
          (device.tool == "benchmark_app"
               ? " So do 'benchmark_app -pc' and a run at a larger batch."
               : " For TFLite, so does the output of: benchmark_model --enable_op_profiling=true")};
}

std::optional<Finding> other_answer(const Runs& device, const Runs& cpu) {
  const auto answers = [](const Run* run) { return run->top_class.has_value(); };
  const auto own = std::ranges::find_if(device, answers);
  const auto reference = std::ranges::find_if(cpu, answers);
  if (own == device.end() || reference == cpu.end()) return std::nullopt;
  const auto& [score, label] = *(*own)->top_class;
  const auto& [cpu_score, cpu_label] = *(*reference)->top_class;
  if (label == cpu_label && std::abs(score - cpu_score) < 0.002 * cpu_score) return std::nullopt;
  return Finding{"output-differs",
                 fmt::format("{} gives another answer than the CPU: its top score is {:.3f} for "
                             "'{}', against {:.3f}{}.",
                             (*own)->result.name(), score, label, cpu_score,
                             label == cpu_label ? "" : " for '" + cpu_label + "'"),
                 {{"accelerator_score", score}, {"cpu_score", cpu_score}},
                 "If the image was the same, its arithmetic rounds differently. Check the accuracy "
                 "on your own data."};
}

// Those of `runs` that are like `other` in precision, and in whether calls overlap, if any are.
Runs most_like(Runs runs, const Run& other) {
  const auto narrow = [&](const auto& trait) {
    const auto differs = [&](const Run* run) { return trait(run->result) != trait(other.result); };
    if (!std::ranges::all_of(runs, differs)) std::erase_if(runs, differs);
  };
  narrow([](const Result& result) { return result.placement.precision; });
  narrow([](const Result& result) { return result.streams > 1; });
  return runs;
}

// All that a comparison with a device can depend on, since a table may list thousands of both: of
// each setting the first run, the fastest, the slowest, and the first with an answer.
Runs telling_ones(Runs cpu) {
  const auto setting_of = [](const Run& run) {
    const Result& result = run.result;
    return fmt::format("{} {} {} {} {}", result.placement.precision, result.streams > 1,
                       result.batch, result.placement.threads, run.top_class.has_value());
  };
  std::set<const Run*> kept;
  for (const Runs& alike : grouped(cpu, setting_of)) {
    kept.insert({alike.front(), std::ranges::min(alike, {}, compared_seconds),
                 std::ranges::max(alike, {}, compared_seconds)});
  }
  std::erase_if(cpu, [&](const Run* run) { return !kept.contains(run); });
  return cpu;
}

void compare_with_cpu(const Runs& device, const Runs& cpu, Findings& findings) {
  const Results own = results_of(device);
  const Results host = results_of(cpu);
  const Run& first = *device.front();
  if (auto slower = slower_than_cpu(own, host)) {
    const auto has_streams = [](const Result& result) { return result.streams > 1; };
    if (std::ranges::any_of(own, has_streams) || std::ranges::any_of(host, has_streams))
      slower->summary += " Where calls overlap, their time is counted from the throughput.";
    const std::string& precision = own.front().placement.precision;
    const std::string& host_precision = host.front().placement.precision;
    if (!precision.empty() && !host_precision.empty() && precision != host_precision)
      slower->summary +=
          fmt::format(" It ran in {}, and the CPU in {}.", precision, host_precision);
    if (!first.options.empty()) slower->summary += " It ran with " + first.options + ".";
    findings.push_back(*slower);
    if (!first.result.profile && !call_cost(own) && first.tool != "flatout")
      findings.push_back(parts_unknown(first));
  } else if (const auto faster = faster_than_cpu(own.front(), host)) {
    findings.push_back(*faster);
  }
  if (const auto answer = other_answer(device, cpu)) findings.push_back(*answer);
}

Findings compare_of_one_model(const Runs& runs) {
  Runs cpu;
  Runs devices;
  for (const Run* run : runs) (is_on_cpu(run) ? cpu : devices).push_back(run);
  Findings findings;
  find_batch_cliffs(runs, findings);
  const Runs rivals = telling_ones(cpu);
  for (const Runs& device : grouped(devices, setup_of))
    compare_with_cpu(device, most_like(rivals, *device.front()), findings);
  find_thread_scaling(cpu, findings);
  return findings;
}

// A table and the log that it was typed from show the same thing twice.
std::string gist_of(const Finding& finding) {
  std::string gist = finding.id;
  for (const auto& [name, value] : finding.evidence) {
    if (const double* number = std::get_if<double>(&value)) gist += fmt::format(" {:.3g}", *number);
  }
  return finding.evidence.empty() ? gist : gist + ".";
}

// Runs with the same key are of the same network and input size.
std::string model_key(const Run& run) {
  const Result& result = run.result;
  std::string key = std::filesystem::path(result.model).lexically_normal();
  if (key.empty()) key = run.tool == "table" ? run.file : run.tool + run.network;
  // People export a file for each batch.
  for (const char* word : {"batch", "batch_", "bs", "_b", "-b"}) {
    const std::string mark = word + std::to_string(result.batch);
    const size_t at = key.rfind(mark);
    if (at != std::string::npos &&
        std::isdigit(static_cast<unsigned char>(key[at + mark.size()])) == 0)
      key.erase(at, mark.size());
  }
  if (result.shapes.empty() || result.shapes.front().empty()) return key;
  return fmt::format("{} {}", key, fmt::join(std::span(result.shapes.front()).subspan(1), "x"));
}

std::set<std::string> stored_for(const Runs& model, const records::StoredIds& stored) {
  std::set<std::string> ids;
  for (const Run* run : model) {
    if (const auto own = stored.find(run->file); own != stored.end())
      ids.insert(own->second.begin(), own->second.end());
  }
  return ids;
}

}  // namespace

Findings compare_runs(const Runs& runs, const records::StoredIds& stored) {
  Runs measured;
  std::ranges::copy_if(runs, std::back_inserter(measured),
                       [](const Run* run) { return run->result.is_measured(); });
  std::vector<Runs> models = grouped(measured, model_key);
  // A log tells more than a table.
  std::ranges::stable_partition(models,
                                [](const Runs& model) { return model.front()->tool != "table"; });
  Findings all;
  std::set<std::string> said;
  for (const Runs& model : models) {
    const Run& first = *model.front();
    Findings findings = compare_of_one_model(without_repeats(model));
    const std::set<std::string> known = stored_for(model, stored);
    const bool may_repeat = first.tool == "table" && first.result.model.empty();
    std::erase_if(findings, [&](const Finding& finding) {
      return may_repeat && said.contains(gist_of(finding));
    });
    for (const Finding& finding : findings) {
      if (first.tool != "table") said.insert(gist_of(finding));
    }
    std::erase_if(findings, [&](const Finding& finding) { return known.contains(finding.id); });
    add_about(models.size() > 1 ? first.subject() : "", std::move(findings), all);
  }
  return all;
}

}  // namespace flatout::diagnose
