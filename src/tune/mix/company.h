#pragma once

#include "measure/contest.h"
#include "tune/mix/member.h"

namespace flatout::tune {

using Indices = std::vector<size_t>;

struct MixSetting {
  measure::Limits limits;
  std::optional<double> tolerance;
  double start_seconds = 0;
  double budget_seconds = 0;
  measure::OnProgress on_progress;

  double spent_share() const;
};

// Parts that are open side by side, with what has been measured of them in each phase.
class Company {
 public:
  // Throws Cancelled.
  Company(Parts parts, const MixSetting& setting);

  const Parts& parts() const { return parts_; }
  Indices all() const;
  // Those that could be opened.
  Indices working() const;
  records::Result description(size_t who) const { return members_[who]->description(); }

  // Times `who` only while all of `beside` and any `stranger` are at work. Adds to the phase's
  // result, and returns it. Throws Cancelled, or Error with a part's name.
  const records::Result& measure(const std::string& phase, size_t who, const Indices& beside,
                                 double seconds, Member* stranger = nullptr);
  // Each of `group` beside the others. Returns the sum of their rates in the phase so far.
  double measure_group(const std::string& phase, const Indices& group, double seconds);

  // Not measured, if it hasn't been.
  const records::Result& result(const std::string& phase, size_t who) {
    return results_[phase][who];
  }
  // Those that are measured.
  records::Results results(const std::string& phase);

 private:
  Parts parts_;
  const MixSetting& setting_;
  std::vector<std::unique_ptr<Member>> members_;
  std::map<std::string, std::map<size_t, records::Result>> results_;
};

}  // namespace flatout::tune
