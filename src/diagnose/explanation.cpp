#include "diagnose/explanation.h"

#include <set>

#include "diagnose/board.h"
#include "diagnose/runs.h"
#include "diagnose/series.h"
#include "diagnose/sharing.h"
#include "diagnose/timelines/processes.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::Evidence;
using records::Explanation;
using records::Finding;
using records::Run;

void examine_sharings(const Evidence& evidence, const std::vector<records::Sharing>& sharings,
                      records::Findings& findings) {
  const records::Sharing* contended = nullptr;
  for (const records::Sharing& sharing : sharings) {
    const auto finding = devices_contend(sharing);
    if (!finding) continue;
    contended = &sharing;
    add_about(sharing.model, {*finding}, findings);
  }
  const bool shows_fallback = std::ranges::any_of(
      evidence.runs, [](const Run& run) { return run.result.placement.fallback_layers > 0; });
  if (contended != nullptr && !shows_fallback)
    findings.push_back(contention_unexplained(*contended));
}

void examine_runs(const Evidence& evidence, Explanation& explanation) {
  std::vector<const Run*> runs;
  std::set<std::string> targets;
  for (const Run& run : evidence.runs) {
    runs.push_back(&run);
    targets.insert(run.result.target.substr(0, std::string_view("trtexec:gpu").size()));
    // flatout's own results come with their findings.
    if (run.tool != "flatout")
      add_about(evidence.runs.size() > 1 ? run.subject() : "", examine(run), explanation.findings);
  }
  if (targets.contains("trtexec:gpu") && targets.contains("trtexec:dla"))
    explanation.notes.emplace_back(
        "the runs on trtexec:gpu used the GPU alone; each of the others used one DLA");

  std::vector<records::Sharing> sharings = find_sharings(runs, explanation.notes);
  sharings.insert(sharings.end(), evidence.sharings.begin(), evidence.sharings.end());
  examine_sharings(evidence, sharings, explanation.findings);
  explanation.sharings = std::move(sharings);

  std::ranges::move(compare_runs(runs, evidence.stored_ids),
                    std::back_inserter(explanation.findings));
}

}  // namespace

Explanation explain(Evidence evidence) {
  Explanation explanation{
      .sources = evidence.sources, .findings = evidence.findings, .notes = evidence.notes};
  examine_processes(evidence, explanation);
  examine_runs(evidence, explanation);
  for (const records::BoardLog& log : evidence.boards)
    add_about(evidence.boards.size() > 1 ? log.file : "", examine(log), explanation.findings);
  // Of those with no gain, what can't be told comes last.
  std::ranges::stable_sort(explanation.findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.gain > 0 ? finding.gain : 0, finding.id != "cannot-tell");
  });
  explanation.runs = std::move(evidence.runs);
  return explanation;
}

}  // namespace flatout::diagnose
