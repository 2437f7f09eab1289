#include "commands/explain.h"

#include "diagnose/against.h"
#include "diagnose/explanation.h"
#include "diagnose/timelines/sketch.h"
#include "evidence/files.h"

namespace flatout::commands {

namespace {

records::Explanation explain_side(const std::vector<std::filesystem::path>& files,
                                  const ExplainOptions& options) {
  if (options.on_progress) options.on_progress("reading", 0);
  records::Evidence evidence = evidence::read_evidence(files);
  if (options.on_progress) options.on_progress("looking for causes", 0.8);
  auto sketches =
      options.sketches ? diagnose::sketches_of(evidence.timelines) : std::vector<records::Sketch>{};
  records::Explanation explanation = diagnose::explain(std::move(evidence));
  explanation.sketches = std::move(sketches);
  return explanation;
}

}  // namespace

records::Explanation explain(const ExplainOptions& options) {
  records::Explanation explanation = explain_side(options.files, options);
  if (options.against.empty()) return explanation;
  const records::Explanation other = explain_side(options.against, options);
  const records::Findings compared = diagnose::compare_sides(explanation, other);
  const auto append = [](auto& list, const auto& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  explanation.findings.insert(explanation.findings.begin(), compared.begin(), compared.end());
  append(explanation.sources, other.sources);
  append(explanation.processes, other.processes);
  append(explanation.runs, other.runs);
  append(explanation.notes, other.notes);
  return explanation;
}

}  // namespace flatout::commands
