#include "diagnose/against.h"

#include <fmt/ranges.h>

#include <filesystem>

#include "diagnose/cliffs.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Run;
using records::Usage;
using records::WorkTotal;

std::string times_as_long(double ratio) {
  return std::abs(ratio - 1) < 0.03 ? "about as long" : fmt::format("{:.2f} times as long", ratio);
}

std::string label_of_device(const std::string& file, const std::string& device) {
  const std::string name = std::filesystem::path(file).filename();
  return device.empty() ? name : name + " on " + device;
}

// How many times as much work `own` holds. Traces seldom cover as many frames, and different GPUs
// get different kernels.
double work_ratio(const Usage& own, const Usage& other) {
  std::map<std::string, double> counts;
  std::array<double, 2> downloads{};
  for (const WorkTotal& total : other.work) {
    if (total.kind == records::WorkKind::kKernel && total.count > 0)
      counts[total.name] = static_cast<double>(total.count);
    if (total.kind == records::WorkKind::kDownload)
      downloads[1] += static_cast<double>(total.count);
  }
  std::vector<double> ratios;
  for (const WorkTotal& total : own.work) {
    if (counts.contains(total.name) && total.count > 0)
      ratios.push_back(static_cast<double>(total.count) / counts[total.name]);
    if (total.kind == records::WorkKind::kDownload)
      downloads[0] += static_cast<double>(total.count);
  }
  if (!ratios.empty()) return median_of(ratios);
  return downloads[0] > 0 && downloads[1] > 0 ? downloads[0] / downloads[1] : 1;
}

Finding compare(const Usage& own, const Usage& other) {
  const double scale = work_ratio(own, other);
  const double kernels = own.seconds_of(false);
  const double copies = own.seconds_of(true);
  const double other_kernels = scale * other.seconds_of(false);
  const double other_copies = scale * other.seconds_of(true);
  const double ratio = (kernels + copies) / (other_kernels + other_copies);
  const bool is_kernels = std::abs(kernels - other_kernels) >= std::abs(copies - other_copies);

  const char* where = is_kernels ? "The difference is in the kernels. A blocking call's time "
                                   "includes them, so don't compare that."
                                 : "The difference is in the copies.";
  std::map<std::string, double> theirs;
  for (const WorkTotal& total : other.work) theirs[total.name] = scale * total.seconds;
  std::vector<WorkTotal> changes;
  for (WorkTotal total : own.work) {
    if (!theirs.contains(total.name)) continue;
    total.seconds = (total.seconds - theirs[total.name]) * (ratio < 1 ? -1 : 1);
    if (total.seconds > 0.01 * (kernels + copies)) changes.push_back(total);
  }
  std::ranges::stable_sort(changes, std::greater(), &WorkTotal::seconds);
  return {
      "device-time",
      fmt::format(
          "The device takes {} in {} as in {}: kernels {} against {}, and copies {} against "
          "{}.{}{}",
          times_as_long(ratio), label_of_device(own.file, own.device),
          label_of_device(other.file, other.device), format_duration(kernels),
          format_duration(other_kernels), format_duration(copies), format_duration(other_copies),
          scale == 1
              ? ""
              : fmt::format(" The second is scaled by {:.3g}, to the same amount of work.", scale),
          changes.empty() ? "" : " The largest differences: " + name_largest(changes) + "."),
      {{"ratio", ratio},
       {"device_ms", 1e3 * (kernels + copies)},
       {"against_device_ms", 1e3 * (other_kernels + other_copies)},
       {"kernel_ms", 1e3 * kernels},
       {"against_kernel_ms", 1e3 * other_kernels},
       {"copy_ms", 1e3 * copies},
       {"against_copy_ms", 1e3 * other_copies},
       {"work_ratio", scale}},
      std::abs(ratio - 1) < 0.03 ? "Any difference between the two is on the host." : where,
      std::max(ratio, 1 / ratio) - 1};
}

// For an item. Only trtexec tells the device's time from the whole call's.
double item_seconds(const Run& run, bool of_device) {
  const records::Result& result = run.result;
  double seconds = result.is_measured() ? result.call_seconds() : result.profile->call_seconds;
  if (of_device) seconds = *run.compute_seconds;
  return seconds / static_cast<double>(result.batch);
}

Finding compare(const Run& own, const Run& other) {
  const bool of_device = own.compute_seconds && other.compute_seconds;
  const double seconds = item_seconds(own, of_device);
  const double other_seconds = item_seconds(other, of_device);
  const double ratio = seconds / other_seconds;
  std::vector<std::string> differences;
  const auto note = [&](const char* what, const auto& first, const auto& second) {
    if (first != second)
      differences.push_back(fmt::format("{} ('{}' and '{}')", what, first, second));
  };
  const records::Placement& placement = own.result.placement;
  note("target", own.result.target, other.result.target);
  note("batch", own.result.batch, other.result.batch);
  note("threads", placement.threads, other.result.placement.threads);
  note("streams", own.result.streams, other.result.streams);
  note("precision", placement.precision, other.result.placement.precision);
  note("version", placement.engine_version, other.result.placement.engine_version);
  note("options", own.options, other.options);
  const bool has_layers = own.result.profile && other.result.profile && ratio > 1.03;
  return {
      "device-time",
      fmt::format("An item takes {} in {} as in {}: {} against {}, {}.{}", times_as_long(ratio),
                  label_of_device(own.file, placement.device),
                  label_of_device(other.file, other.result.placement.device),
                  format_duration(seconds), format_duration(other_seconds),
                  of_device ? "on the device" : "for the whole call",
                  has_layers ? " " + what_changed(*own.result.profile, *other.result.profile,
                                                  static_cast<double>(own.result.batch) /
                                                      static_cast<double>(other.result.batch))
                             : ""),
      {{"ratio", ratio}, {"device_ms", 1e3 * seconds}, {"against_device_ms", 1e3 * other_seconds}},
      differences.empty()
          ? ""
          : fmt::format("The runs also differ in {}.", fmt::join(differences, ", ")),
      std::max(ratio, 1 / ratio) - 1,
      own.subject()};
}

// Each run with the other side's of the same model and settings, or else its fastest of that model.
void compare_alike(const std::vector<Run>& own, const std::vector<Run>& other,
                   records::Findings& findings) {
  const auto is_timed = [](const Run& run) {
    return run.result.is_measured() || (run.result.profile && run.result.profile->call_seconds > 0);
  };
  const auto keys_of = [](const Run& run) {
    const records::Result& result = run.result;
    const std::string model = std::filesystem::path(result.model).stem();
    return std::array{
        fmt::format("{}\n{} {} {}", model, result.target, result.batch, result.placement.threads),
        fmt::format("{}\n{}", model, result.batch), model + "\n", std::string()};
  };
  std::map<std::string, const Run*> partners;
  for (const Run& run : other) {
    if (!is_timed(run)) continue;
    for (const std::string& key : keys_of(run)) {
      if (!partners.contains(key) || item_seconds(run, false) < item_seconds(*partners[key], false))
        partners[key] = &run;
    }
  }
  if (own.size() > 1 && other.size() > 1) partners.erase("");
  for (const Run& run : own) {
    const auto keys = keys_of(run);
    const auto* key = std::ranges::find_if(
        keys, [&](const std::string& text) { return partners.contains(text); });
    if (is_timed(run) && key != keys.end()) findings.push_back(compare(run, *partners[*key]));
  }
}

}  // namespace

records::Findings compare_sides(const records::Explanation& own,
                                const records::Explanation& other) {
  records::Findings findings;
  if (!own.processes.empty() && !other.processes.empty()) {
    const auto busiest = [](const records::Explanation& side) -> const Usage& {
      return *std::ranges::max_element(side.processes, {}, &Usage::busy_seconds);
    };
    if (busiest(own).busy_seconds > 0 && busiest(other).busy_seconds > 0)
      findings.push_back(compare(busiest(own), busiest(other)));
  }
  compare_alike(own.runs, other.runs, findings);
  if (findings.empty()) {
    findings.push_back(
        {"cannot-tell",
         "The two sides hold no times that can be compared.",
         {},
         "Give --against a trace for a trace, or a log or table of the same model for one."});
  }
  return findings;
}

}  // namespace flatout::diagnose
