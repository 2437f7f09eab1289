#include <filesystem>

#include "core/error.h"
#include "report/explanation.h"
#include "report/results_text.h"
#include "report/table.h"

namespace flatout::report {
namespace {

using records::Explanation;
using records::Usage;

// The JSON document has all.
constexpr size_t kMostRows = 30;
constexpr size_t kMostInDetail = 3;

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string duration_of(const std::optional<double>& seconds) {
  return seconds > 0 ? format_duration(*seconds) : "";
}

std::string more_of(size_t count, std::string_view what) {
  return count > kMostRows
             ? fmt::format("and {} more {}; --json lists all\n", count - kMostRows, what)
             : "";
}

template <class Item>
std::span<const Item> first_of(const std::vector<Item>& items, size_t count) {
  return std::span(items).first(std::min(count, items.size()));
}

std::string findings_text(const Explanation& explanation) {
  if (explanation.findings.empty()) return fmt::format("\n{}\n", kNoFault);
  records::Findings shown;
  std::map<std::string, size_t> counts;
  for (const records::Finding& finding : explanation.findings) {
    if (++counts[finding.id] <= kMostInDetail) shown.push_back(finding);
  }
  std::string more;
  for (const auto& [id, count] : counts) {
    if (count > kMostInDetail)
      more += fmt::format("{}{} of {}", more.empty() ? "" : ", ", count - kMostInDetail, id);
  }
  return to_text(shown) +
         (more.empty() ? "" : '\n' + wrapped("--json lists smaller ones too: " + more + ".", 0));
}

std::string details_of(const Usage& usage) {
  constexpr size_t kShown = 5;
  Table calls({"call in " + usage.label, ">calls", ">time", ">waiting", ">copying", ">the rest"});
  for (const records::CallSplit& call : first_of(usage.calls, kShown)) {
    calls.add({call.name, std::to_string(call.count), format_duration(call.seconds),
               duration_of(call.waiting_seconds), duration_of(call.copy_seconds),
               usage.span_seconds ? duration_of(call.rest_seconds()) : ""});
  }
  Table work({"device work in " + usage.label, ">count", ">time"});
  for (const records::WorkTotal& total : first_of(usage.work, kShown))
    work.add({total.name, std::to_string(total.count), format_duration(total.seconds)});
  return (usage.calls.empty() ? "" : '\n' + calls.text()) +
         (usage.work.empty() ? "" : '\n' + work.text());
}

std::string processes_text(const std::vector<Usage>& processes) {
  if (processes.empty()) return "";
  Table table({"process", ">device time", ">of", ">kernels", ">copies", "device"});
  for (const Usage& usage : first_of(processes, kMostRows)) {
    table.add({usage.label, format_duration(usage.busy_seconds), duration_of(usage.span_seconds),
               duration_of(usage.seconds_of(false)), duration_of(usage.seconds_of(true)),
               usage.device});
  }
  std::string text = '\n' + table.text() + more_of(processes.size(), "processes");
  for (const Usage& usage :
       first_of(processes, processes.size() > kMostInDetail ? 0 : kMostInDetail))
    text += details_of(usage);
  return text;
}

std::string runs_text(const Explanation& explanation) {
  if (explanation.runs.empty()) return "";
  Table table({"run", "target", "precision", ">batch", ">threads", ">streams", ">items/s",
               ">latency", ">compute", "options"});
  std::string profiles;
  for (const records::Run& run : first_of(explanation.runs, kMostRows)) {
    const records::Result& result = run.result;
    const std::string subject =
        result.model.empty() && explanation.sources.size() == 1 ? "" : run.subject();
    table.add({subject, result.target, result.placement.precision, std::to_string(result.batch),
               result.placement.threads > 0 ? std::to_string(result.placement.threads) : "",
               result.streams > 1 ? std::to_string(result.streams) : "",
               result.is_measured() ? format_number(result.items_per_second.value) : "-",
               duration_of(result.p50_seconds), duration_of(run.compute_seconds), run.options});
    if (result.profile && explanation.runs.size() <= kMostInDetail)
      profiles += to_text(*result.profile, run.subject());
  }
  return '\n' + table.text() + more_of(explanation.runs.size(), "runs") + profiles;
}

}  // namespace

std::string to_text(const Explanation& explanation) {
  std::string read;
  for (const auto& [file, format] : first_of(explanation.sources, kMostInDetail))
    read += fmt::format("{}{} ({})", read.empty() ? "" : ", ", file_name(file), format);
  if (explanation.sources.size() > kMostInDetail)
    read += " and " +
            counted(static_cast<int64_t>(explanation.sources.size() - kMostInDetail), "more file");
  return wrapped("Read " + read + ".", 0) + findings_text(explanation) +
         processes_text(explanation.processes) + runs_text(explanation);
}

}  // namespace flatout::report
