#include "diagnose/deadlines.h"
#include "tune/mix/arrangements.h"
#include "tune/mix/mixes.h"

namespace flatout::tune {
namespace {

using records::Result;

// Of a brief trial's calls, all but the worst one or two.
constexpr double kTail = 0.98;

class WorkloadMix {
 public:
  WorkloadMix(const Parts& parts, const MixSetting& setting, records::MixRecord& record)
      : setting_(setting), record_(record), company_(parts, setting), all_(company_.all()) {
    for (const size_t who : all_) {
      const std::string error = company_.description(who).error;
      if (!error.empty())
        throw Error("{}: {}: {}", parts[who].name, parts[who].target.name(), error);
      if (parts[who].deadline_seconds) urgent_.push_back(who);
      paced_count_ += parts[who].load.has_rate() ? 1 : 0;
    }
  }

  void run() {
    for (int round = 0; round < 2; ++round) {
      for (const size_t who : all_) company_.measure("alone", who, {}, seconds_for(who, 0.25));
      for (const size_t who : all_) company_.measure("together", who, all_, seconds_for(who, 0.5));
    }
    find_culprits();
    const bool is_safe = std::ranges::all_of(
        urgent_, [&](size_t who) { return strain(company_, "together", who, 0.99) <= 1; });
    if (!is_safe) search();
    for (int round = 0; round < 3; ++round) {
      for (const size_t who : all_) {
        company_.measure("alone", who, {}, seconds_for(who, advised_ ? 1.0 / 3 : 1.0 / 6));
        if (advised_) advised_->measure("advised", who, all_, seconds_for(who, 1.0 / 3));
      }
    }
    judge();
  }

  void report() {
    for (const char* phase : {"alone", "together"}) add_results(company_.results(phase), record_);
    if (advised_) add_results(advised_->results("advised"), record_);
  }

 private:
  // A whole share is enough calls for a p99, if the budget allows.
  double seconds_for(size_t who, double share) const {
    const Part& part = company_.parts()[who];
    const double budget = setting_.budget_seconds;
    if (!part.load.has_rate())
      return share * std::min(4.0, 0.05 * budget / static_cast<double>(all_.size() - paced_count_));
    const double wanted =
        std::max(3.0, 320 * static_cast<double>(part.batch) / part.load.items_per_second);
    return share * std::min(wanted, 0.18 * budget / static_cast<double>(paced_count_));
  }

  // At most 1 if it keeps its deadline, and is hardly slower than alone.
  double strain(Company& company, const std::string& phase, size_t who, double quantile) {
    if (diagnose::is_hopeless(company_.result("alone", who))) return 1;
    const double alone = measure::latency_at(company_.result("alone", who), quantile);
    const double deadline = company_.parts()[who].deadline_seconds.value();
    return measure::latency_at(company.result(phase, who), quantile) /
           std::min(diagnose::kHarmlessDelay * alone, std::max(deadline, alone));
  }

  void find_culprits() {
    const Parts& parts = company_.parts();
    for (const size_t victim : all_) {
      const Result& alone = company_.result("alone", victim);
      if (!diagnose::slowed_by("", alone, company_.result("together", victim))) continue;
      const size_t had = record_.findings.size();
      for (const size_t cause : all_) {
        if (cause == victim) continue;
        const Result& beside =
            all_.size() == 2
                ? company_.result("together", victim)
                : company_.measure("beside " + parts[cause].name, victim, {cause},
                                   seconds_for(victim, 0.5 / static_cast<double>(all_.size() - 1)));
        if (const auto finding = diagnose::slowed_by(parts[cause].name, alone, beside))
          record_.findings.push_back(*finding);
      }
      if (record_.findings.size() == had)
        record_.findings.push_back(
            diagnose::slowed_by("The rest together", alone, company_.result("together", victim))
                .value());
    }
    std::ranges::stable_sort(record_.findings, std::greater(), &records::Finding::gain);
  }

  // The strain on the deadlines, as far as it is too much; then what the others lose.
  std::optional<std::pair<double, double>> try_out(Company& company) {
    if (company.working() != all_) return std::nullopt;
    std::pair<double, double> cost{1, 0};
    for (const size_t who : all_) {
      const Result& result = company.measure("tried", who, all_, seconds_for(who, 0.25));
      if (company.parts()[who].deadline_seconds) {
        cost.first = std::max(cost.first, strain(company, "tried", who, kTail));
      } else if (result.is_measured()) {
        cost.second -=
            result.items_per_second.value / company_.result("alone", who).items_per_second.value;
      }
    }
    return cost;
  }

  void search() {
    std::vector<double> rates;
    std::vector<double> busy_shares;
    for (const size_t who : all_) {
      const Result& alone = company_.result("alone", who);
      rates.push_back(alone.items_per_second.value);
      busy_shares.push_back(measure::latency_at(alone, 0.5) * rates.back() /
                            static_cast<double>(company_.parts()[who].batch));
    }
    std::pair<double, double> best{1, 0};
    for (const size_t who : urgent_)
      best.first = std::max(best.first, 0.9 * strain(company_, "together", who, kTail));
    for (const Arrangement& arrangement :
         arrangements_for(company_.parts(), rates, busy_shares, usable_core_list())) {
      if (advised_ && setting_.spent_share() > 0.7) break;
      auto company = std::make_unique<Company>(arrangement.parts, setting_);
      const auto cost = try_out(*company);
      if (!cost) continue;
      record_.tried.emplace_back(arrangement.description, company->results("tried"));
      // A later one changes more, so it must gain more than a tie.
      const bool is_safer =
          cost->first < best.first && (cost->first == 1 || cost->first < 0.97 * best.first);
      const bool is_cheaper = cost->first <= best.first && cost->second < best.second - 0.05;
      if (!is_safer && !is_cheaper) continue;
      best = *cost;
      advised_ = std::move(company);
      advice_ = arrangement.description;
    }
  }

  void judge() {
    const Parts& parts = company_.parts();
    records::Findings findings;
    for (const size_t who : urgent_) {
      const Result& alone = company_.result("alone", who);
      const Result& together = company_.result("together", who);
      if (const auto finding = diagnose::deadline_verdict(
              alone, together, advised_ ? &advised_->result("advised", who) : nullptr, advice_))
        findings.push_back(*finding);
      for (const size_t other : all_) {
        if (other != who && share_accelerator(parts[who], parts[other]) &&
            diagnose::slowed_by("", alone, together))
          findings.push_back(diagnose::shared_accelerator(alone, company_.result("alone", other)));
      }
    }
    record_.findings.insert(record_.findings.begin(), findings.begin(), findings.end());
    if (advised_) record_.recipe = recipe_for(advised_->parts());
  }

  const MixSetting& setting_;
  records::MixRecord& record_;
  Company company_;
  Indices all_;
  Indices urgent_;
  size_t paced_count_ = 0;
  std::unique_ptr<Company> advised_;
  std::string advice_;
};

}  // namespace

void mix_workloads(const Parts& parts, const MixSetting& setting, records::MixRecord& record) {
  WorkloadMix mix(parts, setting, record);
  run_and_report(mix, record);
}

}  // namespace flatout::tune
