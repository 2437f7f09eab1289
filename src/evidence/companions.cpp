#include "evidence/companions.h"

#include <filesystem>

namespace flatout::evidence {
namespace {

using records::Run;

std::string family_of(const Run& run) {
  const std::filesystem::path path = run.file;
  const std::string name = path.filename();
  // benchmark_app names its reports benchmark_KIND_report.
  const size_t end = name.starts_with("benchmark_") ? name.find('_') : name.find('.');
  return run.tool + " " + (path.parent_path() / name.substr(0, end)).string();
}

void absorb(Run& run, const Run& report) {
  records::Result& result = run.result;
  if (!result.is_measured() && report.result.is_measured()) {
    result.error.clear();
    result.calls = report.result.calls;
    result.copies = report.result.copies;
    run.set_figures(report.result.p50_seconds,
                    report.result.items_per_second.value * static_cast<double>(result.batch));
    run.enqueue_seconds = report.enqueue_seconds;
    run.compute_seconds = report.compute_seconds;
  }
  if (!result.profile) result.profile = report.result.profile;
  if (report.compute_history.size() > run.compute_history.size())
    run.compute_history = report.compute_history;
  if (!run.has_placement && report.has_placement) {
    const records::Placement& placement = report.result.placement;
    if (result.model.empty()) result.target = report.result.target;
    result.placement.accelerator_parts = placement.accelerator_parts;
    result.placement.fallback_layers = placement.fallback_layers;
    result.placement.fallback_names = placement.fallback_names;
    run.has_placement = true;
  }
}

}  // namespace

void join_companions(std::vector<Run>& runs) {
  std::map<std::string, int> runs_in;
  for (const Run& run : runs) ++runs_in[run.file];
  // By the file names that they wrote, and by their families. Of several, the last wrote last.
  std::map<std::string, Run*> owners;
  for (Run& run : runs) {
    for (const std::string& name : run.exports) owners[name] = &run;
    if (runs_in[run.file] == 1 && run.result.is_measured())
      owners.try_emplace(family_of(run), &run);
  }
  std::map<std::string, int> named;
  for (const auto& entry : runs_in) ++named[std::filesystem::path(entry.first).filename()];
  for (Run& report : runs) {
    if (!report.is_report) continue;
    const std::string name = std::filesystem::path(report.file).filename();
    const bool is_named = owners.contains(name) && named[name] == 1;
    Run* owner =
        is_named ? owners[name] : owners.try_emplace(family_of(report), &report).first->second;
    const bool is_another_run = !is_named && report.result.is_measured();
    if (owner == &report || is_another_run || owner->tool.empty()) continue;
    absorb(*owner, report);
    report.tool.clear();
  }
  std::erase_if(runs, [](const Run& run) { return run.is_report && run.tool.empty(); });
}

}  // namespace flatout::evidence
