#include "diagnose/wording.h"

#include "core/units.h"

namespace flatout::diagnose {

std::string name_largest(const std::vector<records::WorkTotal>& totals) {
  constexpr size_t kNamed = 3;
  std::string text;
  for (size_t i = 0; i < std::min(kNamed, totals.size()); ++i) {
    text += fmt::format("{}{} ({})", i == 0 ? "" : ", ", totals[i].name,
                        format_duration(totals[i].seconds));
  }
  if (totals.size() > kNamed) text += fmt::format(" and {} more", totals.size() - kNamed);
  return text;
}

void add_about(const std::string& subject, records::Findings findings, records::Findings& all) {
  for (records::Finding& finding : findings) {
    finding.subject = subject;
    all.push_back(std::move(finding));
  }
}

}  // namespace flatout::diagnose
