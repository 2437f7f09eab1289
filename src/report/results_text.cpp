#include "report/results_text.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>

#include "records/labels.h"
#include "report/table.h"
#include "report/text.h"

namespace flatout::report {
namespace {

using records::Labels;
using records::Result;
using records::Results;
using records::Verdict;

std::string duration_or(const std::optional<double>& seconds, const char* otherwise) {
  return seconds ? format_duration(*seconds) : otherwise;
}

// A vendor's tool leaves some unknown.
std::string if_known(double seconds) { return seconds > 0 ? format_duration(seconds) : ""; }

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string device_name(const std::string& name, records::DeviceKind kind) {
  return kind == records::DeviceKind::kSoftware ? name + " (software)" : name;
}

std::string rank_of(const Result& result) {
  if (!result.rank) return "wrong";
  return std::to_string(*result.rank) + (result.verdict == Verdict::kUndecided ? "?" : "");
}

std::string spread_of(const records::Estimate& estimate) {
  return estimate.spread() < 1 ? fmt::format("{:.1f}%", 100 * estimate.spread()) : "?";
}

std::string error_of(const std::optional<records::Agreement>& agreement) {
  if (!agreement) return "";
  return agreement->error == 0 ? "0" : fmt::format("{:.1e}", agreement->error);
}

std::string top1_of(const std::optional<records::Agreement>& agreement) {
  return agreement && agreement->top1 ? percent(*agreement->top1) : "";
}

// A sweep over batches reads best in their order.
std::vector<const Result*> rows_of(const Results& results, const Labels& labels) {
  std::vector<const Result*> rows;
  for (const Result& result : results) {
    if (result.is_measured()) rows.push_back(&result);
  }
  if (labels.batches_vary()) {
    std::ranges::sort(rows, {}, [&](const Result* row) {
      return std::tuple(row->model, labels.target(*row), row->batch);
    });
  }
  return rows;
}

std::string tables(const Results& results) {
  const Labels labels(results);
  Table speed({">rank", "model", "target", ">batch", ">items/s", ">+-", ">p50", ">p90", ">p99",
               ">CPU/item", ">memory"});
  Table rest({"model", "target", ">batch", ">load", ">compile", ">first call", ">copy in",
              ">copy out", "precision", ">error", ">top-1", ">to 1st model", ">top-1", "device"});
  for (const Result* row : rows_of(results, labels)) {
    const std::string model = labels.models_vary() ? labels.model(*row) : "";
    const std::string batch = std::to_string(row->batch);
    speed.add({rank_of(*row), model, labels.target(*row), batch,
               format_number(row->items_per_second.value), spread_of(row->items_per_second),
               duration_or(row->p50_seconds, "-"), duration_or(row->p90_seconds, "-"),
               duration_or(row->p99_seconds, "-"), if_known(row->cpu_seconds_per_item),
               format_bytes(static_cast<double>(row->peak_rss_bytes))});
    const records::Placement& placement = row->placement;
    const bool has_threads = placement.kind == records::DeviceKind::kCpu && placement.threads > 0;
    rest.add({model, labels.target(*row), labels.batches_vary() ? batch : "",
              if_known(row->load_seconds), if_known(row->compile_seconds),
              if_known(row->first_call_seconds), duration_or(row->copies.in_seconds, ""),
              duration_or(row->copies.out_seconds, ""), placement.precision,
              error_of(row->with_reference), top1_of(row->with_reference),
              error_of(row->with_first_model), top1_of(row->with_first_model),
              device_name(placement.device, placement.kind) +
                  (has_threads ? ", " + counted(placement.threads, "thread") : "")});
  }
  return (speed.text().empty() ? "" : speed.text() + '\n' + rest.text() + '\n') + failures(results);
}

std::string list_of(std::vector<std::string> names) {
  constexpr size_t kNamed = 4;
  if (names.size() > kNamed) {
    names[kNamed - 1] = fmt::format("{} others", names.size() - kNamed + 1);
    names.resize(kNamed);
  }
  const std::string last = names.back();
  names.pop_back();
  return names.empty() ? last : fmt::format("{} and {}", fmt::join(names, ", "), last);
}

std::string heading(const records::BenchRecord& bench) {
  constexpr std::array kLoads{"one call at a time", "every stream kept busy", "paced",
                              "Poisson arrivals"};
  const Result& first = bench.results.front();
  std::vector<std::string> shapes;
  shapes.reserve(first.shapes.size());
  for (const Dims& dims : first.shapes) shapes.push_back(format_dims(dims));
  const Labels labels(bench.results);
  std::string text = labels.models_vary() ? "" : first.model + ": ";
  if (!labels.models_vary() && !labels.batches_vary() && !shapes.empty())
    text += fmt::format("{}, ", fmt::join(shapes, " and "));
  text += kLoads.at(static_cast<size_t>(bench.load.kind));
  if (bench.load.has_rate())
    text += fmt::format(" at {:g} items a second", bench.load.items_per_second);
  if (!bench.conditions.power.mode.empty())
    text += ", in power mode " + bench.conditions.power.mode;
  return wrapped(text, 2) + '\n';
}

std::string rate_of(double amount, double seconds, double peak) {
  if (amount <= 0 || seconds <= 0) return "";
  const double rate = amount / seconds;
  return format_number(rate / 1e9) + (peak > 0 ? fmt::format(" {:>4}", percent(rate / peak)) : "");
}

std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 36;
  if (name.size() <= kLongest) return name;
  size_t start = name.size() - kLongest + 3;
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;
  return "..." + name.substr(start);
}

}  // namespace

std::string to_text(const records::Profile& profile, const std::string& label) {
  constexpr size_t kShown = 15;
  records::Layers layers = profile.layers;
  std::ranges::stable_sort(layers, std::greater(), &records::Layer::seconds);
  const records::Peak peak = profile.peak.value_or(records::Peak{});
  records::Layer all{"all " + counted(std::ssize(layers), "layer")};
  for (const records::Layer& layer : layers) {
    all.seconds += layer.seconds;
    all.flops += layer.flops;
  }
  layers.resize(std::min(kShown, layers.size()));
  layers.push_back(all);
  Table table({"layer", "kernel", "device", ">time", ">share",
               profile.peak ? ">GFLOP/s of peak" : ">GFLOP/s",
               profile.peak ? ">GB/s of peak" : ">GB/s"});
  for (const records::Layer& layer : layers) {
    table.add({shortened(layer.name), shortened(layer.kernel), layer.device,
               format_duration(layer.seconds),
               all.seconds > 0 ? percent(layer.seconds / all.seconds) : "",
               rate_of(layer.flops, layer.seconds, peak.flops_per_second),
               rate_of(layer.bytes, layer.seconds, peak.bytes_per_second)});
  }
  std::string title = fmt::format("The slowest layers of {}, whose call took {} while profiled.",
                                  label, format_duration(profile.call_seconds));
  if (profile.peak) {
    title += fmt::format(" The measured peaks are {} GFLOP/s in fp32, and {} GB/s through memory.",
                         format_number(peak.flops_per_second / 1e9),
                         format_number(peak.bytes_per_second / 1e9));
  } else if (std::ranges::any_of(profile.layers, &records::Layer::is_launch)) {
    title += " The engine timed only their launches, and not the device's work.";
  }
  return '\n' + wrapped(title, 0) + table.text();
}

std::string to_text(const records::Devices& devices) {
  Table found({"target", "version", "device"});
  std::string missing;
  for (const records::Device& device : devices) {
    if (device.usable()) {
      found.add({device.target, device.engine_version, device_name(device.name, device.kind)});
      continue;
    }
    missing += wrapped(device.target + " is missing: " + device.missing, 4);
    if (!device.remedy.empty()) missing += "    To get it, " + printable(device.remedy) + '\n';
  }
  return found.text() + (missing.empty() ? "" : '\n' + missing);
}

std::string failures(const Results& results) {
  const Labels labels(results);
  // A sweep's rows often fail alike.
  const auto way_of = [](const Result& result) {
    return std::array<std::string_view, 3>{result.error, result.target, result.model};
  };
  std::map<std::array<std::string_view, 3>, int64_t> untold;
  for (const Result& result : results) ++untold[way_of(result)];
  std::string text;
  for (const Result& result : results) {
    const int64_t others = std::exchange(untold[way_of(result)], 0) - 1;
    if (result.error.empty() || others < 0) continue;
    text +=
        wrapped(fmt::format("{}{} failed: {}", labels(result),
                            others > 0 ? " and " + counted(others, "more row") : "", result.error),
                2) +
        '\n';
  }
  return text;
}

std::string to_text(const records::Findings& findings) {
  std::string text;
  for (const records::Finding& finding : findings) {
    text += '\n' + wrapped("* " + finding.summary +
                               (contains(finding.summary, " " + finding.subject) ||
                                        finding.summary.starts_with(finding.subject)
                                    ? ""
                                    : " [" + finding.subject + "]"),
                           2);
    if (!finding.advice.empty()) text += wrapped(finding.advice, 2, 2);
  }
  return text;
}

std::string verdict_of(const records::BenchRecord& bench) {
  const Labels labels(bench.results);
  std::vector<std::string> first;
  bool is_undecided = false;
  const Result* next = nullptr;
  for (const Result& result : bench.results) {
    if (result.rank == 1) first.push_back(labels(result));
    is_undecided |= result.rank == 1 && result.verdict == Verdict::kUndecided;
    if (result.rank > 1 && next == nullptr) next = &result;
  }
  if (is_undecided) {
    return wrapped(fmt::format("Undecided between {}: the noise is larger than the difference. A "
                               "longer --budget may tell.",
                               list_of(first)),
                   0);
  }
  if (first.size() > 1)
    return wrapped(fmt::format("A tie between {}: they are within 3%.", list_of(first)), 0);
  if (next == nullptr) return "";
  const records::Estimate& ratio = next->cost_over_best;
  return wrapped(fmt::format("{} {}: {:.2f} times as fast as {} ({:.2f} to {:.2f}).", first.front(),
                             bench.load.has_rate() ? "answers soonest" : "is the fastest",
                             ratio.value, labels(*next), ratio.low, ratio.high),
                 0);
}

std::string to_text(const records::BenchRecord& bench) {
  if (bench.results.empty()) return "";
  std::string text = heading(bench) + tables(bench.results) + verdict_of(bench);
  while (text.ends_with("\n\n")) text.pop_back();
  const Labels labels(bench.results);
  for (const Result& result : bench.results) {
    if (result.profile) text += to_text(*result.profile, labels(result));
  }
  return text + to_text(bench.findings);
}

}  // namespace flatout::report
