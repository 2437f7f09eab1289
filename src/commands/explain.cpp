#include "commands/explain.h"

#include "diagnose/against.h"
#include "diagnose/explanation.h"
#include "evidence/files.h"

namespace flatout::commands {

records::Explanation explain(const ExplainOptions& options) {
  records::Explanation explanation = diagnose::explain(evidence::read_evidence(options.files));
  if (options.against.empty()) return explanation;
  const records::Explanation other = diagnose::explain(evidence::read_evidence(options.against));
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
